// A census of a waiting Python process, seen with some of its words changed. The process itself is left as it is.
#include <spawn.h>
#include <sys/personality.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "census/census.h"
#include "heaps/memory.h"
#include "process/live_process.h"
#include "tests/fuzz/damage.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {
namespace {

// It ends when its channel closes.
struct WaitingPython {
  int pid = 0;
  UniqueFd channel;
  std::vector<std::uint64_t> addresses, words;  // of its writable memory, but for zeros
};

void start(WaitingPython& python) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "a channel is made");
  python.channel = UniqueFd(ends[0]);
  const UniqueFd its_end(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_adddup2(&actions, its_end.get(), stream);
  const char* const chosen = std::getenv("LIVEBYTES_FUZZ_PYTHON");
  std::string program = chosen ? chosen : "/usr/bin/python3";
  std::string script = LIVEBYTES_TESTS_FOLDER "/workloads/python/holders.py", count = "300", seed = "PYTHONHASHSEED=0";
  const std::array<char*, 4> arguments{program.data(), script.data(), count.data()};
  const std::array<char*, 2> environment{seed.data()};
  // With the same addresses and hashes at each start, an input does the same damage again.
  const int persona = personality(ADDR_NO_RANDOMIZE);
  const int failure = posix_spawn(&python.pid, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  personality(persona);
  posix_spawn_file_actions_destroy(&actions);
  require(failure == 0, "Python starts");
  for (std::string said; !said.ends_with("ready\n");)
    require(read(python.channel.get(), &said.append(1, 0).back(), 1) == 1, "Python gets ready");
}

WaitingPython start_and_copy() {
  WaitingPython python;
  start(python);
  const LiveProcess process(python.pid);
  std::array<std::uint64_t, kPageBytes / kWordBytes> page{};
  for (const Mapping& mapping : process.mappings().take()) {
    for (std::uint64_t address = mapping.start; mapping.writable && address < mapping.end; address += kPageBytes) {
      if (!process.read(address, {reinterpret_cast<std::uint8_t*>(page.data()), kPageBytes})) continue;
      for (std::size_t place = 0; place < page.size(); ++place) {
        if (page.at(place) == 0) continue;
        python.addresses.push_back(address + place * kWordBytes);
        python.words.push_back(page.at(place));
      }
    }
  }
  return python;
}

class DamagedPython : public LiveProcess {
 public:
  DamagedPython(const WaitingPython& python, ByteReader& input) : LiveProcess(python.pid) {
    std::vector<std::uint64_t> words = python.words;
    std::vector<std::uint64_t*> places;
    places.reserve(words.size());
    for (std::uint64_t& word : words) places.push_back(&word);
    // An input is too short to list enough changes to hit the few objects that give names.
    std::mt19937 chance(input.read<std::uint32_t>());
    std::vector<std::uint8_t> changes(input.read<std::uint16_t>() * kBytesForEachChange);
    std::ranges::generate(changes, chance);
    ByteReader drawn(changes);
    damage_words(drawn, places);
    damage_words(input, places);
    for (std::size_t place = 0; place < words.size(); ++place) {
      if (words[place] != python.words[place]) changed_[python.addresses[place]] = words[place];
    }
  }

  [[nodiscard]] bool is_whole() const { return changed_.empty(); }

  Status read_surveyed(std::uint64_t address, std::span<std::uint8_t> bytes) const override {
    LB_TRY(LiveProcess::read_surveyed(address, bytes));
    for (auto word = changed_.lower_bound(address);
         word != changed_.end() && word->first + kWordBytes <= address + bytes.size(); ++word)
      std::memcpy(&bytes[word->first - address], &word->second, kWordBytes);
    return {};
  }

 private:
  std::map<std::uint64_t, std::uint64_t> changed_;  // by address
};

}  // namespace

void python_heap(Bytes input) {
  static const WaitingPython python = start_and_copy();
  ByteReader reader(input);
  const DamagedPython image(python, reader);
  CensusProgress progress;
  const CensusSubject subject{.image = image, .threads = [] { return read_threads(python.pid); }};
  const Result<Census> census = take_census(subject, {.most_bytes = 256 << 20}, progress);
  require(static_cast<bool>(census), "damage does not end a census");
  bool names_a_global = false;
  for (const Stack& row : census->rows) {
    require(row.live_count != 0 && !row.frames->empty(), "a row has blocks and a name");
    names_a_global |= row.frames->back()->function == "__main__.CACHE";
  }
  require(names_a_global || !image.is_whole(), "with no damage, the objects are read");
}

}  // namespace livebytes::fuzz
