// Which processes the censuses want windows on, and for which sizes. The session's thread tells the follower's.
#pragma once

#include <map>
#include <mutex>

#include "inference/births.h"

namespace livebytes {

class WindowAims {
 public:
  void set(std::map<ProcessId, Sought> sizes) {
    const std::lock_guard lock(mutex_);
    sizes_ = std::move(sizes);
  }

  [[nodiscard]] Sought sizes_for(ProcessId process) const {
    const std::lock_guard lock(mutex_);
    const auto found = sizes_.find(process);
    return found == sizes_.end() ? Sought() : found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<ProcessId, Sought> sizes_;
};

}  // namespace livebytes
