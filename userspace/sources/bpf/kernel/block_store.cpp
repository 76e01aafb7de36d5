#include "sources/bpf/kernel/block_store.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "sources/bpf/kernel/maps.h"

namespace livebytes {
namespace {

// An empty tier costs 16 bytes a block if it is lazy, and about 100 if not.
constexpr std::uint32_t kFirstLazyTier = 1 << 20;
constexpr std::uint32_t kFirstAllocatedTier = 512 << 10;
// With sampling this sparse, nearly every free looks for a block that is not there, which is quicker in a table that
// fits the cache. Under a budget, too, blocks are few, and each window ends with passes over the whole table.
constexpr std::uint32_t kSparseSampleBytes = 64 << 10;
constexpr std::uint32_t kSmallTier = 128 << 10;
constexpr std::uint32_t kBatchBlocks = 16 << 10;
constexpr Duration kRetryAfter = std::chrono::seconds(5);

}  // namespace

BlockStore::BlockStore(const Programs& programs, const TraceSettings& trace)
    : programs_(programs),
      limit_(trace.max_blocks),
      starts_small_(trace.sample_bytes >= kSparseSampleBytes || trace.max_overhead) {}

std::int64_t BlockStore::count_in(std::uint32_t tier) const {
  std::int64_t total = 0;
  for (std::uint32_t shard = 0; shard <= programs_.settings().shard_mask; ++shard) {
    total += load_shared(programs_.shared().shards[shard].blocks[tier]);
  }
  return total;
}

std::uint64_t BlockStore::count() const {
  std::int64_t total = 0;
  for (std::uint32_t tier = 0; tier < LB_MAX_TIERS; ++tier) total += count_in(tier);
  return std::max<std::int64_t>(total, 0);
}

std::uint64_t BlockStore::memory_bytes() const {
  std::uint64_t total = 0;
  for (std::uint32_t tier = 0; tier < load_shared(programs_.shared().tiers); ++tier)
    total += memory_of_map(tiers_[tier].map.get());
  return total;
}

Status BlockStore::add_tier() {
  const bool lazy = programs_.features().lazy_maps;
  const std::uint32_t next = programs_.shared().tiers;
  std::uint32_t wanted = std::max(std::bit_floor(capacity_), lazy ? kFirstLazyTier : kFirstAllocatedTier);
  if (next == 0 && starts_small_) wanted = kSmallTier;
  if (next == LB_MAX_TIERS - 1) wanted = limit_;
  Tier tier{.capacity = std::min(wanted, limit_ - capacity_)};
  tier.map = LB_TRY(create_block_tier(tier.capacity, lazy));
  LB_TRY(set_inner_map(programs_.map("block_tiers"), next, tier.map));
  capacity_ += tier.capacity;
  tiers_[next] = std::move(tier);
  store_shared(programs_.shared().tiers, next + 1);
  return {};
}

Status BlockStore::make_room() {
  lb_shared& shared = programs_.shared();
  Status grown;
  if (count() >= capacity_ / 4 * 3 && capacity_ < limit_ && monotonic_now() >= next_try_) {
    grown = add_tier();
    cannot_grow_ = !grown;
    if (!grown) next_try_ = monotonic_now() + kRetryAfter;
  }
  store_shared<__s64>(shared.block_room.left, capacity_ - static_cast<std::int64_t>(count()));
  // A table that can still grow runs low only in a burst that outruns the polls.
  store_shared<__s64>(shared.block_room.low, capacity_ / (!cannot_grow_ && capacity_ < limit_ ? 16 : 4));
  const auto room_in = [&](std::uint32_t tier) { return tiers_[tier].capacity - count_in(tier); };
  std::uint32_t roomiest = 0;
  for (std::uint32_t tier = 1; tier < shared.tiers; ++tier) {
    if (room_in(tier) > room_in(roomiest)) roomiest = tier;
  }
  if (shared.first_open != roomiest) store_shared(shared.first_open, roomiest);
  return grown;
}

const char* BlockStore::remedy_for_lack_of_room() const {
  return cannot_grow_ ? "raise the memory limit of livebytes itself, or use --sample or --min-size"
                      : "raise --max-blocks, or use --sample or --min-size";
}

Status BlockStore::scan(const BlockVisitor& visit) {
  std::vector<lb_block_key> keys(kBatchBlocks);
  std::vector<lb_block> blocks(kBatchBlocks);
  lb_shared& shared = programs_.shared();
  for (std::uint32_t tier = 0; tier < load_shared(shared.tiers); ++tier) {
    const int map = tiers_[tier].map.get();
    std::uint64_t bucket = 0;
    for (bool more = count_in(tier) != 0; more;) {
      std::uint32_t count = kBatchBlocks;
      const int error = bpf_map_lookup_batch(map, &bucket, &bucket, keys.data(), blocks.data(), &count, nullptr);
      if (error != 0 && error != -ENOENT) return Error::from_errno(-error, "read the table of live blocks");
      more = error == 0;
      std::uint32_t removed = 0;
      for (std::uint32_t index = 0; index < count; ++index) {
        if (visit(keys[index], blocks[index]) == BlockFate::kRemove) keys[removed++] = keys[index];
      }
      // It sets `removed` to how many it did remove.
      const int refused = removed == 0 ? 0 : bpf_map_delete_batch(map, keys.data(), &removed, nullptr);
      __atomic_fetch_sub(&shared.shards[0].blocks[tier], removed, __ATOMIC_RELAXED);
      if (refused != 0) return Error::from_errno(-refused, "remove blocks from their table");
    }
  }
  return {};
}

}  // namespace livebytes
