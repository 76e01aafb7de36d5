// What is read of Go, the JVM and V8: the input serves as a program, as performance counters, and as a process's
// memory.
#include <algorithm>

#include "golang/version.h"
#include "runtimes/go_globals.h"
#include "runtimes/go_heap.h"
#include "runtimes/go_samples.h"
#include "runtimes/hotspot.h"
#include "runtimes/perf_data.h"
#include "runtimes/runtimes.h"
#include "runtimes/v8_heap.h"
#include "tests/fuzz/flat_process.h"
#include "tests/fuzz/targets.h"
#include "unwind/unwind_table.h"

namespace livebytes::fuzz {
namespace {

void read_as_go_program(Bytes input) {
  constexpr std::uint64_t kAddresses = 32;
  const auto file = ElfFile::open(file_holding(input));
  const auto table = file ? golang::FunctionTable::open(*file) : std::nullopt;
  if (!table) return;
  (void)golang::version_of(*file);
  (void)build_unwind_table(*file);
  (void)find_go_globals(*table);
  for (std::uint64_t index = 0; index < kAddresses; ++index)
    require(table->places_at(file->entry() + 3 * index).size() <= 65, "inlined calls are within the limit");
}

void read_as_memory(Bytes input) {
  const FlatProcess process(input);
  ReadingProgress progress;
  Memory memory(process, progress);
  require(static_cast<bool>(memory.refresh()), "the process can be read");
  GoSamples samples([](std::uint64_t address) { return Frames{std::make_shared<Frame>(Frame{.address = address})}; });
  for (const std::uint64_t rate : {1, 512 << 10}) {
    for (const Stack& row : samples.read(memory, FlatProcess::kStart, rate))
      require(row.frames != nullptr, "a row has frames");
  }
  if (const auto reading = read_v8()->read(memory); reading && *reading) {
    const ManagedLevels& levels = (*reading)->heap.levels;
    require(levels.retained_bytes <= levels.resident_bytes && levels.resident_bytes <= FlatProcess::kBytes,
            "no page is counted twice");
  }
}

// A file that is linked for FlatProcess's address is its own image in memory.
void read_as_running_program(Bytes input) {
  for (const auto find_reader : {read_go, read_hotspot}) {
    auto file = ElfFile::open(file_holding(input));
    if (!file) return;
    const auto reader = find_reader({.path = "/input", .file = file.take()});
    if (reader) (void)read_runtime(**reader, FlatProcess(input));
  }
}

}  // namespace

void runtimes(Bytes input) {
  read_as_go_program(input);
  (void)parse_perf_data(input);
  read_as_memory(input);
  read_as_running_program(input);
}

}  // namespace livebytes::fuzz
