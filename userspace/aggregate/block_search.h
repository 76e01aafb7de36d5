// Finds the block that a bad address lies in or beside.
#pragma once

#include <optional>

#include "kernel/kernel.h"

namespace livebytes {

struct NearbyBlock {
  std::uint64_t start = 0;
  lb_block_history history{};  // `freed` has no time while it is live
};

// Among the live blocks of some tables, and the freed ones that --check remembers. A pass over all of them.
std::optional<NearbyBlock> find_block_near(Kernel& kernel, const std::vector<std::uint32_t>& tables,
                                           std::uint64_t address);

}  // namespace livebytes
