// Writes a recording and a profile when a process crashes or nears its memory limit, keeping only the latest few.
#pragma once

#include <set>

#include "cli/flags.h"
#include "model/snapshot.h"

namespace livebytes {

class Dumps {
 public:
  FlagGroup flags();
  [[nodiscard]] Status check() const;
  void consider(const Snapshot& snapshot, View view);

 private:
  Status write(const Snapshot& snapshot, View view, const Process& process, const std::string& reason) const;
  void remove_oldest() const;

  std::string folder_;
  std::size_t most_ = 10;
  std::set<ProcessId> dead_;
  std::set<std::uint64_t> near_limits_;  // by the limit, which a cgroup's processes share
};

}  // namespace livebytes
