// Watches how low each owner's memory gets between snapshots. At the snapshots alone, a sawtooth whose period is near
// the interval would look like a steady rise.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "base/wakeup.h"
#include "process/memory_cgroup.h"

namespace livebytes {

class LowWatcher {
 public:
  // A thread of a process, or a cgroup's folder.
  using Place = std::variant<int, CgroupFolder>;

  struct Watch {
    Place place;
    Levels lows;
  };
  using Watches = std::map<Owner, Watch>;

  explicit LowWatcher(Duration interval);
  LowWatcher(const LowWatcher&) = delete;
  LowWatcher& operator=(const LowWatcher&) = delete;
  ~LowWatcher();

  // Returns the former ones, with their lows.
  Watches replace(Watches watches);

 private:
  void run(Duration interval);
  void look_at_each();

  std::mutex mutex_;
  Watches watches_;
  Wakeup stop_;
  std::thread thread_;
};

}  // namespace livebytes
