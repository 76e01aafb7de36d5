// Matches stacks against the patterns of --match and of suppressions, whose form filter.h gives.
#pragma once

#include <unordered_map>

#include "model/frame.h"

namespace livebytes {

// The patterns must outlive it.
class FramePatterns {
 public:
  explicit FramePatterns(const std::vector<std::string>& patterns) : patterns_(patterns) {}

  // Whether any pattern matches any of the frames.
  bool match(const Frames& frames);

 private:
  [[nodiscard]] bool match(const Frame& frame) const;

  const std::vector<std::string>& patterns_;
  std::unordered_map<FrameRef, bool> known_;
};

}  // namespace livebytes
