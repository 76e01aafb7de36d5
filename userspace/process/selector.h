// Which processes to trace, for the selectors that also take processes that start later.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.h"

namespace livebytes {

struct Selector {
  std::vector<std::string> comms;
  std::vector<std::string> cgroups;  // folders of a cgroup file system
  std::vector<std::string> containers;
  bool all = false;

  [[nodiscard]] bool empty() const { return comms.empty() && cgroups.empty() && containers.empty() && !all; }

  // Those of the candidates, pids with their names, that match.
  [[nodiscard]] std::vector<int> pick(const std::map<int, std::string>& candidates) const;
  // Every process that matches now.
  [[nodiscard]] std::vector<int> pick_running() const;
};

// Takes a cgroup's folder, or its path as /proc/PID/cgroup shows it, and gives its folder in each hierarchy.
Result<std::vector<std::string>> find_cgroup(const std::string& path);

}  // namespace livebytes
