// Reads what the kernel itself says of a process: its memory, its limit, its name and where it belongs.
#pragma once

#include <map>

#include "model/owner.h"
#include "process/memory_limit.h"

namespace livebytes {

// The limit of each cgroup, by the text of /proc/PID/cgroup. Clear it before each round of measuring.
using LimitCache = std::map<std::string, std::optional<MemoryLimit>>;

// Each call sets some of the process's fields, through `tid`, a thread of it that still runs.
class ProcessMeter {
 public:
  explicit ProcessMeter(LimitCache& limits) : limits_(limits) {}

  // Its container, pod, rank and limit, and the anonymous memory that it has so far.
  void identify(int tid, Process& process);
  // Its name, its limit and, unless `keep_memory`, its RSS. Returns whether that thread still has memory.
  bool measure(int tid, Process& process, bool keep_memory);

 private:
  void read_limit(Process& process);

  LimitCache& limits_;
  std::string cgroups_;
};

}  // namespace livebytes
