// Which processes the censuses want windows on, and for which blocks. The session's thread tells the follower's.
#pragma once

#include <map>
#include <mutex>

#include "inference/births.h"

namespace livebytes {

class WindowAims {
 public:
  void set(std::map<ProcessId, Sought> sought) {
    const std::lock_guard lock(mutex_);
    sought_ = std::move(sought);
  }

  [[nodiscard]] Sought sought_in(ProcessId process) const {
    const std::lock_guard lock(mutex_);
    const auto found = sought_.find(process);
    return found == sought_.end() ? Sought() : found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<ProcessId, Sought> sought_;
};

}  // namespace livebytes
