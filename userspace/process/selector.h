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
// The same for each of a selector's, as users give them.
Result<Selector> with_cgroup_folders(Selector selector);

// Fails if pids in /proc are not this process's own.
Status check_own_proc();
// The pid of the process with this pid or thread id, if it runs and may be read. `verb` is for the error.
Result<int> readable_process(int id, const std::string& verb);

}  // namespace livebytes
