#include "sources/runtimes/runtime_source.h"

#include "process/live_process.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

// Large heaps are read less often, so that all of them together take a fiftieth of a core at most.
constexpr std::int64_t kPauseForReading = 50;

constexpr std::uint32_t kFirstLooks = 3;

// A launcher loads the JVM at once, and a program that embeds one at any time.
bool is_time_to_look(std::uint32_t snapshots) { return snapshots < kFirstLooks || snapshots % 32 == 0; }

}  // namespace

Status RuntimeSource::read(const Process& process, int tid, RuntimeReader& reader, Known& known) {
  const std::uint64_t before = LB_TRY(read_status(tid)).anonymous_bytes;
  std::optional<RuntimeReading> reading = LB_TRY(read_runtime(reader, LiveProcess(tid)));
  if (!reading) return {};
  // What the heap gains or loses meanwhile must not pass for native memory.
  const ProcessStatus after = LB_TRY(read_status(tid));
  if (!after.has_memory) return {};
  const std::uint64_t anonymous = std::min(before, after.anonymous_bytes);
  ManagedLevels& levels = reading->heap.levels;
  levels.native_bytes = anonymous - std::min(anonymous, levels.resident_bytes + metaspace_of(reading->heap));
  known.lack_of_frames = why_no_jit_frames(*reading, process.pid, tid);
  known.reading = std::move(reading);
  return {};
}

void RuntimeSource::update(const Process& process, Known& known, std::int64_t managed_count) const {
  const bool is_due =
      known.found ? known.found->reader &&
                        (is_last_ || monotonic_now() - known.read_at >= known.cost * kPauseForReading * managed_count)
                  : is_time_to_look(known.snapshots++);
  const auto tid = is_due && !process.exit ? find_live_thread(process.pid) : std::nullopt;
  // The program stays the same, and reading a large one's symbols is slow.
  if (tid && !known.found) known.found = find_runtime(LiveProcess(*tid), known.snapshots > kFirstLooks);
  if (!tid || !known.found) return;
  const Duration began = thread_cpu_time();
  const bool is_first = !known.reading;
  const Status done =
      known.found->reader ? read(process, *tid, **known.found->reader, known) : known.found->reader.error();
  known.read_at = monotonic_now();
  // The first reading also finds and names everything.
  known.cost = is_first ? Duration() : thread_cpu_time() - began;
  known.trouble.reset();
  if (done || !still_runs(*tid)) return;
  known.trouble = unreadable_heap(known.found->runtime, done.error());
  known.reading.reset();
}

void RuntimeSource::add(const Known& known, Process& process, SnapshotBuilder& builder) const {
  if (known.trouble) process.warnings.push_back(*known.trouble);
  if (!known.reading) return;
  process.managed = known.reading->heap;
  if (known.lack_of_frames && process.heap_probed) process.warnings.push_back(*known.lack_of_frames);
  if (!shows_go_ || process.managed->runtime != Runtime::kGo) return;
  std::ranges::copy(known.reading->warnings, std::back_inserter(process.warnings));
  if (process.managed->sample_bytes == 0) return;
  Table table{View::kGo, process.id, known.reading->rows};
  // Each process numbers its stacks from 0.
  for (Stack& row : table.rows)
    row.id = StackId{static_cast<std::uint64_t>(process.id) << 32 | static_cast<std::uint64_t>(row.id)};
  builder.add(std::move(table));
}

void RuntimeSource::collect(SnapshotBuilder& builder) {
  std::erase_if(known_, [&](const auto& entry) { return !builder.processes().contains(entry.first); });
  const auto managed_count =
      std::ranges::count_if(known_, [](const auto& entry) { return entry.second.found.has_value(); });
  for (auto& [id, process] : builder.processes()) {
    Known& known = known_[id];
    update(process, known, managed_count);
    // An ended process needs no reader, which holds its program open.
    if (process.exit) known.found.reset();
    add(known, process, builder);
  }
}

}  // namespace livebytes
