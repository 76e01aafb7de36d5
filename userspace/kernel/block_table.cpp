#include "kernel/block_table.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <cerrno>

#include "kernel/maps.h"

namespace livebytes {
namespace {

// An empty tier costs 16 bytes a block if it is lazy, and about 100 if not.
constexpr std::uint32_t kFirstLazyTier = 1 << 20;
constexpr std::uint32_t kFirstAllocatedTier = 512 << 10;
constexpr std::uint32_t kBatchBlocks = 16 << 10;

}  // namespace

std::int64_t BlockTable::count_in(std::uint32_t tier) const {
  std::int64_t total = 0;
  for (const lb_tier_counts& shard : programs_.shared().shards) total += load_shared(shard.blocks[tier]);
  return total;
}

std::uint64_t BlockTable::count() const {
  std::int64_t total = 0;
  for (std::uint32_t tier = 0; tier < LB_MAX_TIERS; ++tier) total += count_in(tier);
  return std::max<std::int64_t>(total, 0);
}

std::uint64_t BlockTable::memory_bytes() const {
  std::uint64_t total = 0;
  for (std::uint32_t tier = 0; tier < load_shared(programs_.shared().tiers); ++tier)
    total += memory_of_map(tiers_[tier].map.get());
  return total;
}

Status BlockTable::make_room() {
  lb_shared& shared = programs_.shared();
  const bool lazy = programs_.features().lazy_maps;
  if (const std::uint32_t next = shared.tiers;
      count() >= capacity_ / 4 * 3 && capacity_ < limit_ && next < LB_MAX_TIERS) {
    const std::uint32_t doubling = std::max(capacity_, lazy ? kFirstLazyTier : kFirstAllocatedTier);
    Tier tier{.capacity = std::min(doubling, limit_ - capacity_)};
    tier.map = LB_TRY(create_block_tier(tier.capacity, lazy));
    LB_TRY(set_inner_map(programs_.map("block_tiers"), next, tier.map));
    capacity_ += tier.capacity;
    tiers_[next] = std::move(tier);
    store_shared(shared.tiers, next + 1);
  }
  const auto room_in = [&](std::uint32_t tier) { return tiers_[tier].capacity - count_in(tier); };
  std::uint32_t roomiest = 0;
  for (std::uint32_t tier = 1; tier < shared.tiers; ++tier) {
    if (room_in(tier) > room_in(roomiest)) roomiest = tier;
  }
  if (shared.first_open != roomiest) store_shared(shared.first_open, roomiest);
  return {};
}

void BlockTable::scan(const std::function<Verdict(const lb_block_key&, const lb_block&)>& visit) {
  std::vector<lb_block_key> keys(kBatchBlocks);
  std::vector<lb_block> blocks(kBatchBlocks);
  lb_shared& shared = programs_.shared();
  for (std::uint32_t tier = 0; tier < load_shared(shared.tiers); ++tier) {
    const int map = tiers_[tier].map.get();
    std::uint64_t bucket = 0;
    for (bool more = count_in(tier) != 0; more;) {
      std::uint32_t count = kBatchBlocks;
      const int error = bpf_map_lookup_batch(map, &bucket, &bucket, keys.data(), blocks.data(), &count, nullptr);
      if (error != 0 && error != -ENOENT) break;
      more = error == 0;
      std::uint32_t removed = 0;
      for (std::uint32_t index = 0; index < count; ++index) {
        if (visit(keys[index], blocks[index]) == Verdict::kRemove) keys[removed++] = keys[index];
      }
      if (removed != 0) bpf_map_delete_batch(map, keys.data(), &removed, nullptr);
      __atomic_fetch_sub(&shared.shards[0].blocks[tier], removed, __ATOMIC_RELAXED);
    }
  }
}

}  // namespace livebytes
