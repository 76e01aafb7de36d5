#include "sources/bpf/kernel/site_pool.h"

#include <algorithm>

#include "sources/bpf/kernel/maps.h"

namespace livebytes {

SitePool::SitePool(const Programs& programs)
    : programs_(programs),
      free_sites_(programs.map("free_sites")),
      free_rows_(programs.map("free_rows")),
      site_by_hash_(programs.map("site_by_hash")),
      first_reserved_(size() - kReservedSites) {
  for (std::uint32_t site = size(); site > first_reserved_;) reserved_.push_back(--site);
}

Status SitePool::open() {
  const std::size_t shards = programs_.settings().shard_mask + 1;
  sites_ = LB_TRY(map_array<lb_site>(programs_.map("sites"), size()));
  busy_rows_ = LB_TRY(map_array<lb_site_counters>(programs_.map("busy_rows"), shards * LB_BUSY_ROWS));
  // Row 0 means that a site has none.
  LB_TRY(programs_.stock(LB_FREE_ROWS, 1, LB_BUSY_ROWS));
  return programs_.stock(LB_FREE_SITES, 0, first_reserved_);
}

std::optional<std::uint32_t> SitePool::take_reserved() {
  const std::lock_guard lock(reserved_mutex_);
  if (reserved_.empty()) return std::nullopt;
  const std::uint32_t site = reserved_.back();
  reserved_.pop_back();
  return site;
}

template <typename Visit>
void SitePool::for_each_part(std::uint32_t site, Visit visit) const {
  visit(sites_[site].counters);
  const std::ptrdiff_t row = load_shared(sites_[site].busy_row);
  for (std::ptrdiff_t shard = 0; row != 0 && shard <= programs_.settings().shard_mask; ++shard) {
    visit(busy_rows_[shard * LB_BUSY_ROWS + row]);
  }
}

lb_site_counters SitePool::read(std::uint32_t site) const {
  lb_site_counters sum{};
  for_each_part(site, [&](const lb_site_counters& part) {
    sum.freed_bytes += load_shared(part.freed_bytes);
    sum.freed_count += load_shared(part.freed_count);
  });
  for_each_part(site, [&](const lb_site_counters& part) {
    sum.allocated_bytes += load_shared(part.allocated_bytes);
    sum.allocated_count += load_shared(part.allocated_count);
  });
  sum.freed_bytes = std::min(sum.freed_bytes, sum.allocated_bytes);
  sum.freed_count = std::min(sum.freed_count, sum.allocated_count);
  return sum;
}

void SitePool::forget_stack(std::uint64_t hash) const { delete_key(site_by_hash_, hash); }

void SitePool::add_totals(std::uint32_t site, const lb_site_counters& totals) {
  for (const auto field : {&lb_site_counters::allocated_bytes, &lb_site_counters::allocated_count,
                           &lb_site_counters::freed_bytes, &lb_site_counters::freed_count}) {
    __atomic_fetch_add(&(sites_[site].counters.*field), totals.*field, __ATOMIC_RELAXED);
  }
}

void SitePool::release(std::uint32_t site, std::uint64_t hash) {
  for_each_part(site, [](lb_site_counters& part) { part = {}; });
  if (const std::uint32_t row = std::exchange(sites_[site], {}).busy_row; row != 0) push_number(free_rows_, row);
  if (is_reserved(site)) {
    const std::lock_guard lock(reserved_mutex_);
    reserved_.push_back(site);
    return;
  }
  forget_stack(hash);
  push_number(free_sites_, site);
}

}  // namespace livebytes
