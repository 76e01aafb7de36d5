// Busy servers in which requests, a full cache and a leak all have blocks of one size. Each says "second N" as it
// finishes that second's work, which is the same however much a tracer slows it. With the number 0, none leaks.
#include <array>
#include <chrono>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "workload.h"

constexpr long kTicksASecond = 200;

// Plain blocks, which only their holders tell apart.
constexpr std::size_t kBlockBytes = 500;
std::array<void*, 20000> g_in_flight;
std::array<void*, 100000> g_entries;
std::array<void*, 1 << 20> g_audit;

namespace {

void keep_pace(const auto& tick, bool tells = true) {
  auto due = std::chrono::steady_clock::now();
  for (long number = 1;; ++number) {
    tick(number);
    if (tells && number % kTicksASecond == 0) say(("second " + std::to_string(number / kTicksASecond)).c_str());
    std::this_thread::sleep_until(due += std::chrono::microseconds(1'000'000 / kTicksASecond));
  }
}

void end_with_input() {
  std::thread([] {
    for (long number = 0; read_numbers(&number, 1);) {
    }
    _exit(0);
  }).detach();
}

bool g_blocks_are_alike = false;

void* filled(void* block) {
  static long count = 0;
  memset(block, 'x', kBlockBytes);
  if (!g_blocks_are_alike) static_cast<long*>(block)[3] = ++count;
  keep(block);
  return block;
}

}  // namespace

SITE void* make_scratch() { return filled(malloc(kBlockBytes)); }
SITE void* make_request() { return filled(malloc(kBlockBytes)); }
SITE void* make_entry() { return filled(malloc(kBlockBytes)); }
SITE void* make_audit() { return filled(malloc(kBlockBytes)); }
SITE void* make_dropped() { return filled(malloc(kBlockBytes)); }

struct Payload {
  explicit Payload(long number) : id(number), text(std::to_string(number * 7919).append(300, 't')) {}
  virtual ~Payload() = default;
  long id;
  long uses = 0;
  std::string text;
  std::array<long, 12> fields{};
};
struct Request : Payload {
  using Payload::Payload;
};
struct Page : Payload {
  using Payload::Payload;
};
struct Session : Payload {
  using Payload::Payload;
};

struct PageCache {
  std::list<std::shared_ptr<Page>> by_age;
  std::unordered_map<long, std::list<std::shared_ptr<Page>>::iterator> by_id;
};
PageCache g_pages;
std::map<long, std::shared_ptr<Session>> g_sessions;
std::deque<std::shared_ptr<Request>> g_backlog;

constexpr std::size_t kPages = 300000;

SITE void accept_request(long id) {
  g_backlog.push_back(std::make_shared<Request>(id));
  if (g_backlog.size() > 4000) g_backlog.pop_front();
}

SITE void look_up_page(long id) {
  if (const auto found = g_pages.by_id.find(id); found != g_pages.by_id.end()) {
    ++(*found->second)->uses;
    return g_pages.by_age.splice(g_pages.by_age.end(), g_pages.by_age, found->second);
  }
  if (g_pages.by_age.size() == kPages) {
    g_pages.by_id.erase(g_pages.by_age.front()->id);
    g_pages.by_age.pop_front();
  }
  g_pages.by_id[id] = g_pages.by_age.insert(g_pages.by_age.end(), std::make_shared<Page>(id));
}

SITE void open_session(long id) { g_sessions[id] = std::make_shared<Session>(id); }

SITE void parse_headers(long id) {
  std::map<std::string, std::string> headers;
  for (const char* name : {"host", "accept", "cookie"}) headers[name] = std::to_string(id).append(305, 'h');
  keep(&headers);
}

namespace {

void plain(long leaks) {
  end_with_input();
  std::minstd_rand random(1);
  std::size_t audits = 0;
  std::size_t requests = 0;
  const auto replace = [](void*& place, void* (*make)()) {
    free(place);
    place = make();
  };
  for (void*& entry : g_entries) entry = make_entry();
  keep_pace([&](long) {
    for (int number = 0; number < 100; ++number) {
      replace(g_in_flight.at(requests++ % g_in_flight.size()), make_request);
      for (int scratch = 0; scratch < 10; ++scratch) free(make_scratch());
      if (number % 10 == 0) replace(g_entries.at(random() % g_entries.size()), make_entry);
      if (number % 33 == 1) replace(g_audit.at(audits++ % (leaks ? g_audit.size() : 100)), make_audit);
      if (number != 70) continue;
      void* dropped = make_dropped();
      if (!leaks) free(dropped);
    }
  });
}

// No fingerprint can tell one block from another.
void alike(long leaks) {
  g_blocks_are_alike = true;
  plain(leaks);
}

std::mutex g_lock;

void work(long thread, long threads, bool leaks) {
  std::minstd_rand random(thread + 1);
  long id = thread;
  keep_pace(
      [&](long tick) {
        // The cache is filled by the code that goes on feeding it.
        const long count = tick == 1 ? static_cast<long>(kPages) * 3 / threads : 40;
        for (long number = 0; number < count; ++number, id += threads) {
          if (tick > 1) parse_headers(id);
          const std::lock_guard lock(g_lock);
          if (tick > 1) accept_request(id);
          look_up_page(static_cast<long>(random() % (kPages * 5 / 4)));
          if (tick == 1 || random() % 50 != 0) continue;
          open_session(id);
          if (!leaks) g_sessions.erase(id);
        }
      },
      thread == 0);
}

void threaded(long leaks) {
  constexpr long kThreads = 4;
  end_with_input();
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (long thread = 0; thread < kThreads; ++thread) threads.emplace_back(work, thread, kThreads, leaks != 0);
  threads.front().join();
}

}  // namespace

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {{"plain", plain}, {"alike", alike}, {"threaded", threaded}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
