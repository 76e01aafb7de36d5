// Everything known about the targets at one moment: the input of every exporter.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/deaths.h"
#include "model/finding_kind.h"
#include "model/frame.h"
#include "model/labels.h"
#include "model/owner.h"

namespace livebytes {

// One row of one table. It stays the same from snapshot to snapshot.
enum class StackId : std::uint64_t {};

struct LiveBlock {
  std::uint64_t address = 0;  // 0 if it has none
  std::uint64_t size = 0;
};

struct Amount {
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
};

// One row of a table.
struct Stack {
  StackId id{};
  Owner owner;
  View view = View::kHeap;
  std::uint64_t live_bytes = 0;
  std::uint64_t live_count = 0;
  std::uint64_t allocated_bytes = 0;  // since the process was first seen; never falls
  std::uint64_t allocated_count = 0;
  std::optional<Duration> age;           // of the oldest live block, where that was measured
  std::optional<double> bytes_per_step;  // its growth over the last interval in which its process took steps
  bool estimated = false;                // scaled up from samples
  Amount at_peak;                        // what it held at its table's peak, if its process has one
  ReachSums reach;                       // of a heap row's blocks, as far as the last census judged them
  // Its steady growth over the last censuses, or zero. In the inferred view, only what is surely its stack's.
  double bytes_per_second = 0;
  std::shared_ptr<const Evidence> evidence;              // null outside the inferred view
  std::shared_ptr<const std::vector<LiveBlock>> blocks;  // its largest, if they were asked for; not recorded

  bool complete = true;  // the frames reach the thread's first one
  // Never null. Empty for the one stack of a view that collects blocks whose own stack was lost.
  std::shared_ptr<const Frames> frames;
  Labels labels;
};

// Blocks of zero bytes count too.
inline bool holds_memory(const Stack& stack) { return stack.live_count > 0 || stack.live_bytes > 0; }
inline bool is_unattributed(const Stack& stack) { return stack.evidence && stack.evidence->observed_blocks == 0; }
inline bool is_copy_on_write(const Stack& stack) { return stack.labels.contains(kCopyOnWriteLabel); }
// A row of the heap view is unreachable if any of its blocks is. Unset for a row that no census has judged.
std::optional<Reach> reach_of(const Stack& stack);
inline std::string_view device_of(const Stack& stack) { return label_value(stack.labels, kDeviceLabel); }

// A stretch of time for which a process's allocators were probed. What was freed since is not known.
struct Window {
  ProcessId process{};
  Duration start{};  // from the start of the trace
  Duration end{};
  std::vector<Stack> stacks;  // what its first half allocated and was still live at its end, largest first
};

// Where and when one part of a finding happened.
struct Occurrence {
  Frames frames;
  std::optional<int> tid;
  std::optional<Duration> time;  // from the start of the trace
};

struct RuntimeCall {
  std::string function;
  std::int64_t code = 0;
  Duration time{};
};

struct Finding {
  FindingKind kind{};
  Owner owner;
  std::string message;  // a whole sentence, which stands without the other fields
  std::optional<std::int64_t> code;
  std::string code_name;
  std::uint64_t count = 1;  // times that the same happened at the same stack
  bool first = false;       // the first of its process's runtime errors, of which later ones are often echoes
  std::map<std::string, Occurrence> stacks;  // "at", "allocated", "freed"
  std::vector<RuntimeCall> recent_calls;     // of the thread, before it; oldest first
  // For verdicts:
  std::optional<Basis> basis;
  std::string part;             // what grows: the name of a ChargePart, "address_space", "mappings" or "device"
  std::optional<double> share;  // of that part's growth, from 0 to 1
  std::string cause;            // the name of a well-known one, or empty
  std::optional<View> view;
  std::optional<std::uint64_t> bytes;
  std::optional<double> bytes_per_second;
  std::optional<double> bytes_per_step;
  std::optional<Duration> time_to_limit;
  // From a census; empty where unknown.
  std::string type, holder;
};

struct Lost {
  std::uint64_t blocks = 0;
  std::uint64_t stacks = 0;
  std::uint64_t events = 0;
};

// A table whose rows were put back to its peak.
struct PeakTable {
  ProcessId process{};
  View view;
  Duration time{};
};

class History;

struct Snapshot {
  std::chrono::system_clock::time_point started;
  Duration elapsed{};
  std::uint64_t sample_bytes = 0;  // the mean bytes between samples of the heap; 0 if it is exact
  std::vector<View> views;         // those that were traced
  std::vector<Process> processes;  // ordered by id
  std::vector<Cgroup> cgroups;     // the same
  // The rows of every table, largest first. Includes those that hold nothing now but once allocated.
  std::vector<Stack> stacks;
  std::vector<Finding> findings;
  bool too_short_to_judge = false;         // no process has been in enough snapshots for growth to show
  std::vector<Window> windows;             // the last of each process whose probes are off now
  std::shared_ptr<const History> history;  // up to this snapshot; may be null
  Duration tracer_cpu_time{};
  Duration time_to_make{};
  std::uint64_t tracer_memory_bytes = 0;  // resident, and in BPF maps
  Lost lost;
  std::optional<Deaths> deaths;   // since the trace began; not recorded
  std::vector<Warning> warnings;  // not tied to one process; each kind of loss has one, with its remedy
  // Printable phrases on how it was picked from a recording, or narrowed, such as "only pid 42"; not recorded.
  std::vector<std::string> selection;
  std::optional<PeakTable> peak_of;  // not recorded

  // For an owner that a row, window or finding of this snapshot names. Null if it is of the other kind.
  [[nodiscard]] const Process* process_of(const Owner& owner) const;
  [[nodiscard]] const Cgroup* cgroup_of(const Owner& owner) const;
  [[nodiscard]] const Process& process(ProcessId id) const { return *process_of(id); }
  [[nodiscard]] bool has(const Owner& owner) const;
  [[nodiscard]] std::string title(const Owner& owner) const;
  [[nodiscard]] bool is_past(const Owner& owner) const {
    const Process* found = process_of(owner);
    return found != nullptr && found->is_past;
  }
  // Whether it holds memory at this moment, and not only as its process ended.
  [[nodiscard]] bool holds_now(const Stack& stack) const { return holds_memory(stack) && !is_past(stack.owner); }
  // Whether a reader must be told whose each row and finding is.
  [[nodiscard]] bool has_several_owners() const {
    return processes.size() > 1 || std::ranges::any_of(cgroups, [](auto& cgroup) { return !cgroup.views.empty(); });
  }
  // Whether it has only what a census or inspect gives, so that no probe was ever on.
  [[nodiscard]] bool is_census_only() const;
  // Whether the kernel view keeps some freed blocks until their addresses are used again.
  [[nodiscard]] bool misses_kernel_frees() const;
  // How old its objects and inferred views are. Unset before its first census, and for a snapshot that is one.
  [[nodiscard]] std::optional<Duration> census_age(const Process& process) const {
    return process.census_at ? std::optional(std::max(elapsed - *process.census_at, Duration())) : std::nullopt;
  }
  // Null if the id is unset, or the snapshot lacks that cgroup.
  [[nodiscard]] const Cgroup* find_cgroup(std::optional<CgroupId> id) const;
};

inline constexpr std::string_view kTooShortToJudge =
    "the trace is too short to judge growth, which takes six snapshots; trace for longer, or lower --interval";

// Largest first.
void sort_by_size(std::vector<Stack>& stacks);

}  // namespace livebytes
