// For a heap whose blocks cannot be listed: follows the windows' blocks by fingerprint alone.
#pragma once

#include "census/block_lookup.h"
#include "inference/block_group.h"

namespace livebytes {

class Survivors {
 public:
  // The rows of the makers whose blocks stay, if those explain the growth of the process's anonymous memory. They have
  // what it has gained since it began to grow.
  std::vector<Stack> follow(Observations& observations, BlockLookup& blocks, std::uint64_t anonymous_bytes);

  [[nodiscard]] bool may_be_growing() const { return pace_.last_gain() > 0; }

 private:
  Pace pace_;
  std::optional<Duration> growing_since_;
  std::map<MakerId, Attrition> attrition_;
};

}  // namespace livebytes
