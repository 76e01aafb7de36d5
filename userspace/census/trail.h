// What one pass over a heap leaves for the next.
#pragma once

#include "census/holder_history.h"
#include "census/suspects.h"

namespace livebytes {

struct CensusTrail {
  Paths paths;
  std::vector<LatePointer> late;
  std::optional<Suspects> suspects;
  HolderHistory holders;

  // Before it is kept for a later census. Paths are never removed, so they would use up their limit in time.
  void trim() {
    constexpr std::size_t kMostPaths = 10'000, kMostLatePointers = 16 << 10;
    if (paths.count() > kMostPaths) *this = {.suspects = std::move(suspects)};
    late.resize(std::min(late.size(), kMostLatePointers));
    late.shrink_to_fit();
  }
};

}  // namespace livebytes
