#include "sources/bpf/count/block_tally.h"

#include "abi/bound.h"

namespace livebytes {

void Tallies::keep_largest(std::vector<LiveBlock>& blocks) const {
  std::ranges::sort(blocks, {}, [](const LiveBlock& block) { return std::pair(~block.size, block.address); });
  blocks.resize(std::min(blocks.size(), most_listed_));
}

void Tallies::list(SiteId site, LiveBlock block) {
  if (most_listed_ == 0) return;
  std::vector<LiveBlock>& blocks = listed_[site];
  blocks.push_back(block);
  if (blocks.size() > 2 * most_listed_) keep_largest(blocks);
}

std::shared_ptr<const std::vector<LiveBlock>> Tallies::largest_of(std::span<const SiteId> sites) const {
  if (most_listed_ == 0) return nullptr;
  auto blocks = std::make_shared<std::vector<LiveBlock>>();
  for (const SiteId site : sites) {
    if (const auto found = listed_.find(site); found != listed_.end())
      blocks->insert(blocks->end(), found->second.begin(), found->second.end());
  }
  keep_largest(*blocks);
  return blocks;
}

Result<Tallies> tally_blocks(SiteRegistry& registry, KernelCounters& kernel, Duration now, BlockFate fate_if_closed,
                             std::size_t most_listed) {
  constexpr std::uint64_t kMostSurvivors = 16 << 10;
  Tallies tallies(kernel.site_capacity(), most_listed);
  const auto count = [&](const ProbedTable& table, const lb_block& block, std::uint64_t address) {
    const Duration age = std::max(table.closed_at.value_or(now) - Duration(block.born_ns), Duration());
    Tally& tally = tallies[SiteId{block.site}];
    tally.age = std::max(tally.age, age);
    if (age < table.least_age) return;
    tally.bytes += lb_scaled_bytes(&block);
    tally.count += lb_scaled_count(&block);
    tallies.list(SiteId{block.site}, {address, block.size});
    const Reach reach = table.reach ? table.reach->of(address, block.size, Duration(block.born_ns)) : Reach::kUnknown;
    if (reach == Reach::kReachable) tally.reach.reachable_bytes += lb_scaled_bytes(&block);
    if (reach != Reach::kUnreachable) return;
    tally.reach.unreachable_bytes += lb_scaled_bytes(&block);
    tally.reach.unreachable_count += lb_scaled_count(&block);
  };
  LB_TRY(kernel.scan_blocks([&](const lb_block_key& key, const lb_block& block) {
    ProbedTable* table = registry.find(table_of(key));
    if (table == nullptr) return BlockFate::kKeep;
    // Their ledger visits those that still live.
    if (!lb_is_bound(&block)) count(*table, block, key.address);
    // They come in the order of their hashes, so the first are a fair sample.
    if (table->window && fate_if_closed == BlockFate::kRemove && table->survivor_count++ < kMostSurvivors)
      table->survivors.emplace_back(key.address, block);
    return table->closed_at ? fate_if_closed : BlockFate::kKeep;
  }));
  LB_TRY(kernel.scan_kernel_blocks([&](std::uint64_t address, const lb_kernel_block& made) {
    if (const ProbedTable* table = registry.find(TableId{made.table})) count(*table, made.block, address);
  }));
  for (const auto& entry : registry.tables()) {
    entry.second.ledger->visit_own_blocks([&](const lb_block& block, std::uint64_t address) {
      const Site* site = registry.find(SiteId{block.site});
      if (site && site->table == entry.first) count(entry.second, block, address);
    });
  }
  return tallies;
}

bool closed_tables_hold_blocks(SiteRegistry& registry) {
  for (const auto& [id, table] : registry.tables()) {
    if (!table.closed_at || !table.ledger->has_blocks()) continue;
    for (const auto& [hash, site] : table.sites) {
      for (const SiteId site_id : site.ids) {
        if (table.ledger->may_have_blocks(table.ledger->counters(site_id))) return true;
      }
    }
  }
  return false;
}

}  // namespace livebytes
