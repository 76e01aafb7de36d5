// Which processes the censuses want windows on, and for which sizes. The session's thread tells the follower's.
#pragma once

#include <map>
#include <mutex>

#include "model/owner.h"

namespace livebytes {

class WindowAims {
 public:
  void set(std::map<ProcessId, std::uint64_t> sizes) {
    const std::lock_guard lock(mutex_);
    sizes_ = std::move(sizes);
  }

  // A bit for each lb_size_class; none if no window is wanted.
  [[nodiscard]] std::uint64_t sizes_for(ProcessId process) const {
    const std::lock_guard lock(mutex_);
    const auto found = sizes_.find(process);
    return found == sizes_.end() ? 0 : found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<ProcessId, std::uint64_t> sizes_;
};

}  // namespace livebytes
