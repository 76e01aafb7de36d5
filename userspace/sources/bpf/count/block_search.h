// Finds the block that a bad address lies in or beside.
#pragma once

#include <optional>

#include "sources/bpf/count/bound_blocks.h"
#include "sources/bpf/count/kernel_counters.h"

namespace livebytes {

struct NearbyBlock {
  std::uint64_t start = 0;
  lb_last_block block{};  // `freed` has no time while it is live
};

// Among the live blocks of some tables, and the freed ones that --check remembers. A pass over all of them.
std::optional<NearbyBlock> find_block_near(KernelCounters& kernel, const std::vector<TableId>& tables,
                                           const BoundBlocks& bound, std::uint64_t address);

}  // namespace livebytes
