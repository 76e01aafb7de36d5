// `shapes SHAPE [NUMBER]` works in ticks of 10 ms until its input ends. Most shapes begin to leak at the first line of
// input, and until then are the healthy program that looks most like that leak.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <deque>
#include <list>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "workload.h"

namespace {

constexpr size_t kKiB = 1 << 10;
constexpr size_t kMiB = 1 << 20;
constexpr long kTicksASecond = 100;

bool leaking = false;
long tick = 0;
long number = 0;
std::minstd_rand chance(1);

// As functions, these would be the lines to blame.
#define FILLED(size) memset(malloc(size), 1, size)
#define MAPPED(size, flags) \
  (static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, (flags) | MAP_ANONYMOUS, -1, 0)))

void drop(void* block) {
  if (!leaking) free(block);
}

void free_all(std::vector<void*>& blocks) {
  for (void* block : blocks) free(block);
  blocks.clear();
}

}  // namespace

// The functions that a verdict may name have plain names, and all others are innocent.
extern "C" {

SITE void blocks() { drop(FILLED(20 * kKiB)); }

SITE void tiny_blocks() {
  for (int count = 0; count < 40; ++count) drop(FILLED(100));
}

SITE void untouched() {
  void* block = malloc(kMiB);
  keep(block);
  drop(block);
}

SITE void second_line() { drop(FILLED(6 * kKiB)); }
SITE void two_lines() {
  drop(FILLED(18 * kKiB));
  second_line();
}

using Row = std::array<char, 30'000>;

SITE void vector_rows() {
  static std::vector<Row> rows;
  rows.emplace_back().fill(1);
  if (!leaking && rows.size() == 30) rows.clear();
}

SITE void list_rows() {
  static std::list<Row> rows;
  rows.emplace_back().fill(1);
  if (!leaking && rows.size() > 30) rows.pop_front();
}

SITE void large_steps() {
  static void* last = nullptr;
  if (tick % (2 * kTicksASecond) != 0) return;
  drop(last);
  last = FILLED(12 * kMiB);
}

SITE void deeper(long depth) {
  if (depth == 0) return drop(FILLED(200 * kKiB));
  deeper(depth - 1);
}
SITE void new_stacks() {
  if (tick % 10 == 0) deeper(tick / 10 % 300);
}

SITE void temporary(size_t size) { free(FILLED(size)); }

SITE void burst() {
  drop(FILLED(10 * kKiB));
  const bool bursts = tick >= 4 * kTicksASecond && tick < 5 * kTicksASecond;
  for (int count = 0; bursts && count < 1000; ++count) temporary(16);
}

SITE void reserved() {
  constexpr size_t kPiece = 20 * kKiB;
  static char* const region = MAPPED(4096 * kMiB, MAP_PRIVATE | MAP_NORESERVE);
  static size_t used = 0;
  memset(region + used, 1, kPiece);
  used = leaking || used < kMiB ? used + kPiece : 0;
}

SITE void mappings() {
  char* start = MAPPED(32 * kKiB, MAP_PRIVATE);
  memset(start, 1, 32 * kKiB);
  if (!leaking) munmap(start, 32 * kKiB);
}

SITE void cache_entry(std::deque<void*>& cache) { cache.push_back(FILLED(16 * kKiB)); }
SITE void turnover() {
  static std::deque<void*> cache;
  while (cache.size() < 6000) cache_entry(cache);
  for (int count = 0; count < 2; ++count) {
    cache_entry(cache);
    free(cache.front());
    cache.pop_front();
  }
  drop(FILLED(8 * kKiB));
}

SITE void* request() { return FILLED(500); }
SITE void* cached_reply() { return FILLED(500); }
SITE void busy_server() {
  static std::array<void*, 10'000> requests;
  static std::array<void*, 20'000> cache;
  for (size_t entry = 0; tick == 0 && entry < cache.size(); ++entry) cache.at(entry) = cached_reply();
  for (size_t count = 0; count < 100; ++count) {
    void*& oldest = requests.at((static_cast<size_t>(tick) * 100 + count) % requests.size());
    free(oldest);
    oldest = request();
    temporary(500);
    if (count % 10 != 0) continue;
    void*& entry = cache.at(chance() % cache.size());
    free(entry);
    entry = cached_reply();
    drop(FILLED(500));
  }
}

SITE void* nothing(void* argument) { return argument; }
SITE void threads() {
  pthread_t thread;
  if (tick % 2 != 0) return;
  require(pthread_create(&thread, nullptr, nothing, nullptr) == 0);
  if (!leaking) pthread_join(thread, nullptr);
}

SITE void statements() {
  static sqlite3* database = nullptr;
  if (database == nullptr) {
    require(sqlite3_open(":memory:", &database) == SQLITE_OK);
    sqlite3_exec(database, "create table t(k integer primary key, v)", nullptr, nullptr, nullptr);
  }
  for (int count = 0; count < 3; ++count) {
    sqlite3_stmt* statement = nullptr;
    require(sqlite3_prepare_v2(database, "select v from t where k = 1", -1, &statement, nullptr) == SQLITE_OK);
    if (!leaking) sqlite3_finalize(statement);
  }
}

// A tooth lasts NUMBER milliseconds.
SITE void sawtooth() {
  static std::vector<void*> teeth;
  static auto began = std::chrono::steady_clock::now();
  const std::chrono::milliseconds period(number);
  teeth.push_back(MAPPED(256 * kKiB, MAP_PRIVATE));
  memset(teeth.back(), 1, 256 * kKiB);
  if (std::chrono::steady_clock::now() - began < period) return;
  began += period;
  for (void* tooth : std::exchange(teeth, {})) munmap(tooth, 256 * kKiB);
}
SITE void under_sawtooth() {
  sawtooth();
  drop(FILLED(20 * kKiB));
}

SITE void memfds() {
  static const std::array<char, 100 * kKiB> frame{};
  if (tick % 5 != 0) return;
  const int file = memfd_create("frame", 0);
  require(write(file, frame.data(), frame.size()) > 0);
  if (!leaking) close(file);
}

SITE void shared_mappings() {
  char* start = MAPPED(32 * kKiB, MAP_SHARED);
  memset(start, 1, 32 * kKiB);
  if (!leaking) munmap(start, 32 * kKiB);
}

SITE void unread_sockets() {
  static const std::array<char, 150 * kKiB> message{};
  std::array<int, 2> ends{};
  if (tick % 10 != 0) return;
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  require(write(ends[0], message.data(), message.size()) > 0);
  close(ends[0]);
  if (!leaking) close(ends[1]);
}

SITE void tmpfs_file() {
  static const std::array<char, 20 * kKiB> record{};
  static const int file = open("/dev/shm", O_TMPFILE | O_WRONLY, 0600);
  require(write(file, record.data(), record.size()) > 0);
  if (!leaking && tick % 10 == 0) require(ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0);
}

// The healthy one keeps a spool of the same size, whose pages are replaced over NUMBER seconds.
SITE void rolling_spool() {
  static const std::array<char, 20 * kKiB> record{};
  static const int file = open("/dev/shm", O_TMPFILE | O_WRONLY, 0600);
  const auto size = static_cast<long>(record.size());
  const long kept = number * kTicksASecond;
  if (tick == 0) require(fallocate(file, 0, 0, kept * size) == 0);
  require(pwrite(file, record.data(), record.size(), (kept + tick) * size) > 0);
  // From the start of the file, as a hole frees only the pages that lie wholly within it.
  if (!leaking) require(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (tick + 1) * size) == 0);
}

// The kernel caches each name, in the folder that FOLDER names.
SITE void missing_names() {
  static const std::string folder = getenv("FOLDER");
  for (long name = 0; name < 100; ++name)
    require(access((folder + "/" + std::to_string(leaking ? tick * 100 + name : name)).c_str(), F_OK) != 0);
}

// It starts with NUMBER of them.
SITE void file_mappings() {
  static const int file = open("/proc/self/exe", O_RDONLY);
  for (long made = 0; tick == 0 && made < number; ++made)
    require(mmap(nullptr, kKiB, PROT_READ, MAP_PRIVATE, file, 0) != MAP_FAILED);
  if (tick % 5 != 0) return;
  void* start = mmap(nullptr, 16 * kKiB, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
  if (!leaking) munmap(start, 16 * kKiB);
}

SITE void take_time() { sleep(static_cast<unsigned>(number)); }
// Its exit handler takes NUMBER seconds.
SITE void slow_exit() {
  if (tick == 0) require(atexit(take_time) == 0);
  drop(FILLED(20 * kKiB));
}

// The rest never leak.

SITE void log_file() {
  static const std::array<char, 20 * kKiB> text{};
  static const int file = open("/var/tmp", O_TMPFILE | O_WRONLY, 0600);
  // Two of these must fit on a guest's disk, however slowly the test runs.
  constexpr long kMostWrites = 5000;
  require(pwrite(file, text.data(), text.size(), tick % kMostWrites * std::ssize(text)) > 0);
}

SITE void filling_cache() {
  if (tick < 4 * kTicksASecond) FILLED(40 * kKiB);
}

SITE void random_keys() {
  static std::array<void*, 400> cache;
  for (int count = 0; count < 4; ++count) {
    void*& entry = cache.at(chance() % cache.size());
    if (entry == nullptr) entry = FILLED(32 * kKiB);
  }
}

SITE void one_step() {
  if (tick == 6 * kTicksASecond) FILLED(40 * kMiB);
}

// Every NUMBER milliseconds, it uses again the memory that the allocator has kept.
SITE void batches() {
  static std::vector<void*> batch;
  static auto next = std::chrono::steady_clock::now();
  if (std::chrono::steady_clock::now() < next) return;
  next += std::chrono::milliseconds(number);
  batch.reserve(400);
  while (batch.size() < 400) batch.push_back(FILLED(100'000));
  static const void* const pin = FILLED(100'000);
  keep(pin);
  free_all(batch);
}

SITE void* result() { return FILLED(20 * kKiB); }
SITE void queue_to_results() {
  static std::vector<void*> queue;
  while (tick == 0 && queue.size() < 5000) queue.push_back(FILLED(20 * kKiB));
  if (queue.empty()) return;
  free(queue.back());
  queue.pop_back();
  result();
}

SITE void connections() {
  static std::vector<void*> open;
  while (tick == 0 && open.size() < 50) open.push_back(FILLED(200 * kKiB));
  if (chance() % 100 >= open.size()) return open.push_back(FILLED(200 * kKiB));
  free(open.back());
  open.pop_back();
}

SITE void old_segment() {
  constexpr size_t kSize = 64 * kMiB;
  static const int file = memfd_create("segment", 0);
  if (tick == 0) require(fallocate(file, 0, 0, kSize) == 0);
  static char* const start = static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  memset(start + static_cast<size_t>(tick) * 16 * kKiB % kSize, 1, 16 * kKiB);
}

}  // extern "C"

namespace {

#define FOUR(call) call call call call
#define LINE drop(FILLED(400));

// Each is a line of its own.
SITE void thin_lines() {
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
  FOUR(LINE)
}

#define SHAPE(name) std::pair<std::string_view, void (*)()>(#name, name)

constexpr std::array kShapes{
    SHAPE(blocks),     SHAPE(tiny_blocks),      SHAPE(untouched),     SHAPE(two_lines),       SHAPE(vector_rows),
    SHAPE(list_rows),  SHAPE(large_steps),      SHAPE(new_stacks),    SHAPE(burst),           SHAPE(reserved),
    SHAPE(mappings),   SHAPE(turnover),         SHAPE(busy_server),   SHAPE(threads),         SHAPE(statements),
    SHAPE(sawtooth),   SHAPE(under_sawtooth),   SHAPE(memfds),        SHAPE(shared_mappings), SHAPE(unread_sockets),
    SHAPE(slow_exit),  SHAPE(log_file),         SHAPE(filling_cache), SHAPE(random_keys),     SHAPE(one_step),
    SHAPE(batches),    SHAPE(queue_to_results), SHAPE(connections),   SHAPE(old_segment),     SHAPE(thin_lines),
    SHAPE(tmpfs_file), SHAPE(rolling_spool),    SHAPE(missing_names), SHAPE(file_mappings)};

// Returns false once input has ended.
bool read_input() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  char byte = 0;
  if (poll(&input, 1, 0) <= 0) return true;
  leaking = true;
  return read(STDIN_FILENO, &byte, 1) == 1;
}

}  // namespace

int main(int argc, char** argv) {
  number = argc > 2 ? atol(argv[2]) : 0;
  for (const auto& [name, work] : kShapes) {
    if (argc < 2 || name != argv[1]) continue;
    for (auto next = std::chrono::steady_clock::now(); read_input(); ++tick) {
      work();
      if (tick == 0) say("ready");
      std::this_thread::sleep_until(next += std::chrono::milliseconds(1000 / kTicksASecond));
    }
    return 0;
  }
  say("no such shape");
  return 64;
}
