// Tells the code that is the same on both sides of a difference from code that may have been changed between them.
#pragma once

#include <set>

#include "model/snapshot.h"

namespace livebytes {

class Builds {
 public:
  Builds(const Snapshot& before, const Snapshot& after);

  // Whether the frame's line, or else its address, means the same on both sides.
  [[nodiscard]] bool is_same(const Frame& frame) const;

 private:
  bool is_one_run_;
  std::set<std::string, std::less<>> changed_;  // the names of modules, and of scripts
};

}  // namespace livebytes
