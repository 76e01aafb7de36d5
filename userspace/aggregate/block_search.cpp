#include "aggregate/block_search.h"

#include <algorithm>

#include "kernel/maps.h"

namespace livebytes {

std::optional<NearbyBlock> find_block_near(Kernel& kernel, const std::vector<std::uint32_t>& tables,
                                           std::uint64_t address) {
  // An overrun faults only where the block's last page ends.
  const std::uint64_t reach = getpagesize();
  std::optional<NearbyBlock> nearest;
  std::pair<std::uint64_t, std::uint64_t> best{reach, UINT64_MAX};
  const auto consider = [&](const lb_block_key& key, const lb_block_history& history) {
    if (std::find(tables.begin(), tables.end(), key.table) == tables.end()) return;
    const std::uint64_t end = key.address + history.size;
    const std::uint64_t distance = address < key.address ? key.address - address
                                   : address < end       ? 0
                                                         : address - end + 1;
    // Of blocks that have held the same place, the latest.
    const std::pair<std::uint64_t, std::uint64_t> rank{distance, ~history.allocated.time_ns};
    if (rank > best) return;
    best = rank;
    nearest = {key.address, history};
  };
  kernel.blocks.scan([&](const lb_block_key& key, const lb_block& block) {
    consider(key, {.size = block.size, .allocated = {block.born_ns, block.site}});
    return BlockTable::Verdict::kKeep;
  });
  if (kernel.programs->settings().check) for_each_history(kernel.programs->map("history"), consider);
  return nearest;
}

}  // namespace livebytes
