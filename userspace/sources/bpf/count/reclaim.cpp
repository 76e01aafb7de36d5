#include "sources/bpf/count/reclaim.h"

#include <algorithm>

namespace livebytes {
namespace {

// By id: whether the site must be kept although it holds no block.
using Needed = std::vector<bool>;

void reclaim_in(ProbedTable& table, SiteRegistry& registry, KernelCounters& kernel, const ReclaimClock& clock,
                const Needed& needed) {
  const auto is_unused = [&](SiteId id) {
    const auto index = static_cast<std::uint32_t>(id);
    return index < needed.size() && !needed[index] && holds_nothing(kernel.counters(id));
  };
  for (auto next = table.sites.begin(); next != table.sites.end();) {
    Site& site = next->second;
    if (site.lends_its_stack || !std::ranges::all_of(site.ids, is_unused)) {
      site.forgotten_at.reset();
    } else if (!site.forgotten_at) {
      kernel.forget_stack(site.hash);
      site.forgotten_at = clock.time_of_forgetting();
    } else if (clock.is_safe_after(*site.forgotten_at)) {
      // What was once allocated still counts, so that totals never fall.
      for (const SiteId id : site.ids) kernel.add_totals(table.stackless_site, kernel.counters(id));
      registry.release(site);
      next = table.sites.erase(next);
      continue;
    }
    ++next;
  }
}

}  // namespace

Status reclaim_sites(SiteRegistry& registry, KernelCounters& kernel, const ReclaimClock& clock,
                     const std::vector<SiteId>& in_use) {
  std::size_t taken = 0;
  for (const auto& [id, table] : registry.tables()) taken += table.sites.size();
  if (taken < kernel.stack_capacity() / 4) return {};

  // Reserved sites lie beyond it, and are never reclaimed.
  Needed needed(kernel.stack_capacity());
  const auto keep = [&](std::uint32_t index) {
    if (index < needed.size()) needed[index] = true;
  };
  for (const SiteId id : in_use) keep(static_cast<std::uint32_t>(id));
  // A later misuse of such a block is reported with the stacks that allocated and freed it.
  LB_TRY(kernel.scan_last_blocks([&](const lb_block_key& key, const lb_last_block& block) {
    if (registry.find(table_of(key)) == nullptr) return;
    keep(block.allocated.site);
    if (block.freed.time_ns != 0) keep(block.freed.site);
  }));

  for (auto& [id, table] : registry.tables()) {
    if (!table.closed_at && !table.is_left_behind && (!table.slot || table.slot->has_many_stacks))
      reclaim_in(table, registry, kernel, clock, needed);
  }
  return {};
}

}  // namespace livebytes
