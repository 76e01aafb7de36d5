// What memory belongs to: a process, or a cgroup where it outlives processes or lies outside them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "model/account.h"
#include "model/managed_heap.h"
#include "model/objects.h"
#include "model/view.h"
#include "model/warning.h"

namespace livebytes {

// One program run by one process. Unlike a pid, it is never reused within a trace.
enum class ProcessId : std::uint32_t {};
enum class CgroupId : std::uint32_t {};

// Processes sort before cgroups.
using Owner = std::variant<ProcessId, CgroupId>;

struct Exit {
  std::optional<int> code;
  std::optional<int> signal;
  bool oom_killed = false;
};

enum class Mode : std::uint8_t {
  kContinuous,
  kWindows,  // probes on its allocators would cost more than the budget, so they are on only for short windows
};

// The most that one table has held, between snapshots too.
struct Peak {
  View view;
  Duration time{};  // from the start of the trace
  std::uint64_t bytes = 0;
};

struct Process {
  ProcessId id{};
  int pid = 0;
  std::string comm;
  std::string container;  // its id; empty outside one
  std::string pod_uid;
  std::optional<int> rank;  // in a distributed training job
  std::uint64_t rss_bytes = 0;
  std::uint64_t anonymous_bytes = 0;  // the part of the RSS that is no file and no shared memory
  std::uint64_t shared_bytes = 0;     // the part that is tmpfs or shared memory
  std::uint64_t swapped_bytes = 0;
  std::uint64_t page_table_bytes = 0;
  std::uint64_t writable_bytes = 0;  // its private, writable address space, resident or not
  std::uint32_t threads = 0;
  // These two are 0 unless the mappings view is on. The second is vm.max_map_count.
  std::uint32_t mappings = 0, most_mappings = 0;
  std::optional<Duration> mappings_as_of;  // set if they were last counted for an earlier snapshot, to its time
  Duration measured_at{};                  // when those were read, by the monotonic clock; not recorded
  std::optional<Levels> lows;              // since the snapshot before, where they were watched
  std::string cgroup_lines;                // the text of /proc/PID/cgroup; not recorded
  std::optional<CgroupId> cgroup;
  std::string unread_cgroup;  // its path, where the cgroup had gone or could not be read; not recorded
  // Of its cgroup or one above it, whichever has least room.
  std::optional<std::uint64_t> memory_limit_bytes;
  std::optional<std::uint64_t> memory_usage_bytes;
  std::optional<CgroupId> limiting_cgroup;
  Mode mode = Mode::kContinuous;
  bool heap_probed = false;                    // it has an allocator with probes, and the heap view is on
  std::uint64_t anonymous_bytes_at_start = 0;  // when its heap began to be seen
  // How much of the mapped view is resident, where that was measured.
  std::optional<std::uint64_t> mapped_resident_bytes;
  // The size of its globals and first stack, where that was measured.
  std::optional<std::uint64_t> static_bytes;
  std::uint64_t heap_allocated_bytes = 0;            // by all rows of the heap view, freed or not
  std::optional<AllocatorAccount> allocator;         // as of its last census
  std::optional<ManagedHeap> managed;                // for Go, the JVM and V8
  std::optional<Duration> census_at;                 // when that read the heap, from the start of the trace
  std::uint64_t least_lost_bytes = kLeastLostBytes;  // that are worth a finding; not recorded
  RssAccount account;                                // worked out from the rest
  // When it was told to stop or began to exit, from the start of the trace. A minute later this is unset again.
  std::optional<Duration> ending_since;
  bool frozen = false;               // its interpreter is freeing everything, so its last figures stand; not recorded
  std::optional<Exit> exit;          // unset while it runs
  std::optional<Duration> ended_at;  // from the start of the trace
  bool is_past = false;  // it ended before the snapshot's moment, so its last figures go into no sum; not recorded

  Duration seen_since{};         // when its probes went live, from the start of the trace
  bool seen_from_start = false;  // it ran no code before that
  bool forked = false;           // it began with its parent's memory

  // Frees of blocks that were in no table, as they were older than it or not sampled. Unset if they were not counted.
  std::optional<std::uint64_t> unknown_frees, unknown_device_frees;

  std::uint64_t probed_calls = 0;  // calls of probed functions, in all
  double calls_per_second = 0;     // over the last interval
  // Estimated CPU time that probes have lately added, as a share of its running time: 0.05 is 5% slower.
  double slowdown = 0;

  std::uint64_t steps = 0;  // calls of the function that marks a step

  std::vector<Peak> peaks;  // where the probes kept them
  std::vector<Warning> warnings;
  ViewSet views;         // those that have a table for it now, so that having no row in one means holding nothing
  ViewSet probed_views;  // those that its binaries have functions for; not recorded
};

struct Cgroup {
  CgroupId id{};
  std::string path;
  std::optional<std::uint64_t> limit_bytes;
  std::uint64_t usage_bytes = 0;
  Charge parts;                         // they add up to the usage
  std::uint64_t reclaimable_bytes = 0;  // page cache, and what the kernel says that it can drop of its own
  std::uint64_t swapped_bytes = 0;
  std::optional<Levels> lows;  // as for a process
  bool ended = false;          // no target runs in it any more, so its last figures stand
  bool holds_tracer = false;   // in it or below it
  ViewSet views;               // as for a process
};

// Its RSS and page tables. The kernel keeps no account of a process's sockets.
Charge charge_of(const Process& process);
Levels levels_of(const Process& process);
Levels levels_of(const Cgroup& cgroup);

// Whether its tables have had every block since it began, so that none of their growth is new blocks replacing old.
inline bool has_whole_tables(const Process& process) { return process.seen_from_start && !process.forked; }

// Printable: "server (4242, rank 1)".
std::string title_of(const Process& process);
// The same, with the start of its container's id.
std::string full_title_of(const Process& process);
std::string title_of(const Cgroup& cgroup);

// "SIGSEGV", or "signal 40".
std::string name_of_signal(int number);
// "running", "exited with status 1", "killed by SIGSEGV".
std::string state_of(const Process& process);

// For formats that have one kind of number for both. A process's is its id, and a cgroup's is above every pid.
std::uint64_t number_of(const Owner& owner);

}  // namespace livebytes
