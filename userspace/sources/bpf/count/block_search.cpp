#include "sources/bpf/count/block_search.h"

#include <unistd.h>

#include <algorithm>

#include "abi/bound.h"

namespace livebytes {

std::optional<NearbyBlock> find_block_near(KernelCounters& kernel, const std::vector<TableId>& tables,
                                           const BoundBlocks& bound, std::uint64_t address) {
  // An overrun faults only where the block's last page ends.
  const std::uint64_t reach = getpagesize();
  std::optional<NearbyBlock> nearest;
  std::pair<std::uint64_t, std::uint64_t> best{reach, UINT64_MAX};
  const auto consider = [&](const lb_block_key& key, const lb_last_block& block) {
    if (std::ranges::count(tables, table_of(key)) == 0) return;
    const std::uint64_t end = key.address + block.size;
    const std::uint64_t distance = address < key.address ? key.address - address
                                   : address < end       ? 0
                                                         : address - end + 1;
    // Of blocks that have held the same place, the latest.
    const std::pair<std::uint64_t, std::uint64_t> rank{distance, ~block.allocated.time_ns};
    if (rank > best) return;
    best = rank;
    nearest = {key.address, block};
  };
  const Status scanned = kernel.scan_blocks([&](const lb_block_key& key, const lb_block& block) {
    if (lb_is_bound(&block) && !bound.has(key.address)) return BlockFate::kKeep;
    consider(key, {.size = block.size, .allocated = {block.born_ns, lb_site_of(&block)}});
    return BlockFate::kKeep;
  });
  // The nearest of only some blocks could be an innocent one.
  return scanned && kernel.scan_last_blocks(consider) ? nearest : std::nullopt;
}

}  // namespace livebytes
