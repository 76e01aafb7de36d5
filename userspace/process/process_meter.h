// Reads what the kernel itself says of a process: its memory, its limit, its name and where it belongs.
#pragma once

#include <map>

#include "model/owner.h"
#include "process/memory_cgroup.h"

namespace livebytes {

// Reads each cgroup once for all its processes. Clear it before each round of measuring.
class CgroupCache {
 public:
  const std::optional<MemoryCgroups>& find(const std::string& cgroups, int pid);
  void clear() { found_.clear(); }
  [[nodiscard]] const CgroupFinder& finder() const { return finder_; }

 private:
  CgroupFinder finder_;
  std::map<std::string, std::optional<MemoryCgroups>> found_;
};

// Sets the process's RSS and its parts, through `tid`, a thread of it. Returns false if that has no memory any more.
bool measure_memory(int tid, Process& process);
void copy_memory(const Process& from, Process& to);
void set_limit(const std::optional<MemoryLimit>& limit, Process& process);

// Each call sets some of the process's fields, through `tid`, a thread of it that still runs.
class ProcessMeter {
 public:
  explicit ProcessMeter(CgroupCache& cgroups) : cgroups_(cgroups) {}

  // Its container, pod, rank and limit, and the anonymous memory that it has so far.
  void identify(int tid, Process& process);
  // Its name, its limit and, unless it is frozen, its RSS. Returns whether that thread still has memory.
  bool measure(int tid, Process& process);

 private:
  void read_limit(int tid, Process& process);

  CgroupCache& cgroups_;
};

}  // namespace livebytes
