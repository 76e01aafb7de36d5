// Counts each crash and OOM kill once, however many snapshots show it.
#pragma once

#include <set>

#include "model/snapshot.h"

namespace livebytes {

// Its names are printable.
Workload workload_of(const Process& process, const Snapshot& snapshot);
Workload workload_of(const std::string& cgroup_path);

class DeathTally {
 public:
  static constexpr std::size_t kMostWorkloads = 200;
  // After a workload's last death, unless it still has a process.
  static constexpr Duration kKeptFor = std::chrono::hours(1);

  const Deaths& add(const Snapshot& snapshot);

 private:
  void forget_old(const Snapshot& snapshot);

  Deaths deaths_;
  std::set<ProcessId> counted_;  // of those in the last snapshot
};

}  // namespace livebytes
