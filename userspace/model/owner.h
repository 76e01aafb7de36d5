// What memory belongs to: a process, or a cgroup where it outlives processes or lies outside them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "model/account.h"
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

struct Process {
  ProcessId id{};
  int pid = 0;
  std::string comm;
  std::string container;  // its id; empty outside one
  std::string pod_uid;
  std::optional<int> rank;  // in a distributed training job
  std::uint64_t rss_bytes = 0;
  std::uint64_t anonymous_bytes = 0;  // the part of the RSS that is no file and no shared memory
  std::uint64_t writable_bytes = 0;   // its private, writable address space, resident or not; not recorded
  // Of its cgroup or one above it, whichever has least room.
  std::optional<std::uint64_t> memory_limit_bytes;
  std::optional<std::uint64_t> memory_usage_bytes;
  std::string limiting_cgroup;  // tells apart cgroups that have equal limits; not recorded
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
  // Estimated CPU time that probes have lately added, as a share of its running time: 0.05 is 5% slower.
  double slowdown = 0;

  std::uint64_t steps = 0;  // calls of the function that marks a step

  std::vector<Warning> warnings;
  ViewSet views;  // those that have a table for it now, so that having no row in one means holding nothing
};

struct Cgroup {
  CgroupId id{};
  std::string path;
  std::optional<std::uint64_t> limit_bytes;
  std::uint64_t usage_bytes = 0;
  ViewSet views;  // as for a process
};

// Printable: "server (4242, rank 1)".
std::string title_of(const Process& process);
// The same, with the start of its container's id.
std::string full_title_of(const Process& process);
std::string title_of(const Cgroup& cgroup);

// "running", "exited with status 1", "killed by SIGSEGV".
std::string state_of(const Process& process);

// For formats that have one kind of number for both. A process's is its id, and a cgroup's is above every pid.
std::uint64_t number_of(const Owner& owner);

}  // namespace livebytes
