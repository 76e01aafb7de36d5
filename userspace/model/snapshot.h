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
#include "model/frame.h"
#include "model/view.h"

namespace livebytes {

// One program run by one process. Unlike a pid, it is never reused within a trace.
enum class ProcessId : std::uint32_t {};
// One stack of one view of one process. It stays the same from snapshot to snapshot.
enum class StackId : std::uint64_t {};

struct Exit {
  std::optional<int> code;
  std::optional<int> signal;
  bool oom_killed = false;
};

// Something that makes the figures less than whole.
struct Warning {
  std::string message;
  std::string remedy;
  bool operator==(const Warning&) const = default;
};

enum class Mode : std::uint8_t {
  kContinuous,
  kWindows,  // probes on its allocators would cost more than the budget, so they are on only for short windows
};

// Parts of a process's RSS, which add up to it.
struct RssAccount {
  std::uint64_t live_heap = 0;
  std::uint64_t held_by_allocator = 0;
  std::uint64_t mappings = 0;
  std::uint64_t files_and_shared = 0;
  std::uint64_t before_attach = 0;
  std::uint64_t unexplained = 0;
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
  // Of its cgroup or one above it, whichever has least room.
  std::optional<std::uint64_t> memory_limit_bytes;
  std::optional<std::uint64_t> memory_usage_bytes;
  Mode mode = Mode::kContinuous;
  bool heap_probed = false;                    // it has an allocator with probes, and the heap view is on
  std::uint64_t anonymous_bytes_at_start = 0;  // when its heap began to be seen
  // How much of the mapped view is resident, where that was measured.
  std::optional<std::uint64_t> mapped_resident_bytes;
  RssAccount account;        // worked out from the rest
  std::optional<Exit> exit;  // unset while it runs

  Duration seen_since{};         // when its probes went live, from the start of the trace
  bool seen_from_start = false;  // it ran no code before that

  std::uint64_t probed_calls = 0;  // calls of probed functions, in all
  double calls_per_second = 0;     // over the last interval
  // Estimated CPU time that probes added over the last interval, as a share of the rest: 0.05 is 5% slower.
  double slowdown = 0;

  std::uint64_t steps = 0;  // calls of the function that marks a step

  std::vector<Warning> warnings;
};

struct Stack {
  StackId id{};
  ProcessId process{};
  View view = View::kHeap;
  std::uint64_t live_bytes = 0;
  std::uint64_t live_count = 0;
  std::uint64_t allocated_bytes = 0;  // since the process was first seen; never falls
  std::uint64_t allocated_count = 0;
  std::optional<Duration> age;  // of the oldest live block, where that was measured
  std::string device;           // "cuda:0", or "0" where the view tells no type; empty for host memory or if unknown
  std::optional<double> bytes_per_step;  // its growth over the last interval in which its process took steps
  bool estimated = false;                // scaled up from samples
  bool copy_on_write = false;            // resident pages that were copied after a fork
  bool complete = true;                  // the frames reach the thread's first one
  // Never null. Empty for the one stack of a view that collects blocks whose own stack was lost.
  std::shared_ptr<const Frames> frames;
};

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
  std::string kind;
  ProcessId process{};
  std::string message;  // a whole sentence, which stands without the other fields
  std::optional<std::int64_t> code;
  std::string code_name;
  std::uint64_t count = 1;  // times that the same happened at the same stack
  bool first = false;       // the first of its process's runtime errors, of which later ones are often echoes
  std::map<std::string, Occurrence> stacks;  // "at", "allocated", "freed"
  std::vector<RuntimeCall> recent_calls;     // of the thread, before it; oldest first
  // For verdicts:
  std::optional<View> view;
  std::optional<std::uint64_t> bytes;
  std::optional<double> bytes_per_second;
  std::optional<double> bytes_per_step;
  std::optional<Duration> time_to_limit;
};

struct Lost {
  std::uint64_t blocks = 0;
  std::uint64_t stacks = 0;
  std::uint64_t events = 0;
};

class History;

struct Snapshot {
  std::chrono::system_clock::time_point started;
  Duration elapsed{};
  std::uint64_t sample_bytes = 0;  // the mean bytes between samples of the heap; 0 if it is exact
  std::vector<View> views;         // those that were traced
  std::vector<Process> processes;  // ordered by id
  // Ordered by live bytes, largest first. Includes stacks that hold nothing now but once allocated.
  std::vector<Stack> stacks;
  std::vector<Finding> findings;
  std::vector<Window> windows;             // the last of each process whose probes are off now
  std::shared_ptr<const History> history;  // up to this snapshot; may be null
  Duration tracer_cpu_time{};
  Duration taking{};                      // how long it took to make
  std::uint64_t tracer_memory_bytes = 0;  // resident, and in BPF maps
  Lost lost;
  std::vector<Warning> warnings;  // not tied to one process; each kind of loss has one, with its remedy

  // The process that a stack or finding of this snapshot names.
  [[nodiscard]] const Process& process(ProcessId id) const;
};

// Largest first.
void sort_by_size(std::vector<Stack>& stacks);

}  // namespace livebytes
