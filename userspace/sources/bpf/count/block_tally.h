// A pass over every live block, for what the counters cannot tell: ages, and the bytes of old blocks alone.
#pragma once

#include "model/snapshot.h"
#include "sources/bpf/count/site_registry.h"

namespace livebytes {

struct Tally {
  std::uint64_t bytes = 0;  // of the blocks that are as old as their table asks
  std::uint64_t count = 0;  // the same, in units of LB_COUNT_ONE
  Duration age{};           // of the oldest
  ReachSums reach;
};

class Tallies {
 public:
  // As if no pass was made.
  Tallies() = default;
  Tallies(std::size_t sites, std::size_t most_listed) : by_site_(sites), most_listed_(most_listed) {}

  explicit operator bool() const { return !by_site_.empty(); }
  Tally& operator[](SiteId site) { return by_site_.at(static_cast<std::uint32_t>(site)); }
  const Tally& operator[](SiteId site) const { return by_site_.at(static_cast<std::uint32_t>(site)); }

  void list(SiteId site, LiveBlock block);
  // The largest that were listed for these sites, or null if none is to be.
  [[nodiscard]] std::shared_ptr<const std::vector<LiveBlock>> largest_of(std::span<const SiteId> sites) const;

 private:
  void keep_largest(std::vector<LiveBlock>& blocks) const;

  std::vector<Tally> by_site_;
  std::size_t most_listed_ = 0;
  std::unordered_map<SiteId, std::vector<LiveBlock>> listed_;
};

// A block of a closed table is as old as it was when that closed, and meets `fate_if_closed`.
Result<Tallies> tally_blocks(SiteRegistry& registry, KernelCounters& kernel, Duration now, BlockFate fate_if_closed,
                             std::size_t most_listed);

bool closed_tables_hold_blocks(SiteRegistry& registry);

}  // namespace livebytes
