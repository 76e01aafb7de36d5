// Carries updates from the follower's thread to the session's, which can be busy naming frames for seconds.
#pragma once

#include <mutex>

#include "sources/bpf/count/updates.h"

namespace livebytes {

class UpdateQueue {
 public:
  struct Batch {
    std::vector<Update> updates;
    // Every event that the kernel sent before this time is in this batch or an earlier one.
    Duration complete_until{};
    std::uint64_t dropped = 0;
  };

  // Of the events that a target can cause without end, those past `most_bytes` are dropped and counted. The other
  // updates are bounded by the kernel's tables, and later ones make no sense without them.
  explicit UpdateQueue(std::size_t most_bytes = 64 << 20) : most_bytes_(most_bytes) {}

  void post(Update update);
  void mark_complete_until(Duration time);
  Batch take();

 private:
  const std::size_t most_bytes_;
  std::mutex mutex_;
  Batch batch_;
  std::size_t droppable_bytes_ = 0;
};

}  // namespace livebytes
