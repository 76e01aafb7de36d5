#include "sources/bpf/kernel/site_pool.h"

#include <bpf/bpf.h>

#include <algorithm>

#include "sources/bpf/kernel/maps.h"

namespace livebytes {

SitePool::SitePool(const Programs& programs)
    : programs_(programs),
      free_sites_(programs.map("free_sites")),
      free_rows_(programs.map("free_rows")),
      site_by_hash_(programs.map("site_by_hash")),
      table_peaks_(programs.map("table_peaks")),
      first_reserved_(size() - kReservedSites) {
  for (std::uint32_t site = size(); site > first_reserved_;) reserved_.push_back(--site);
}

Status SitePool::open() {
  const std::size_t shards = programs_.settings().shard_mask + 1;
  sites_ = LB_TRY(map_array<lb_site>(programs_.map("sites"), size()));
  busy_rows_ = LB_TRY(map_array<lb_site_counters>(programs_.map("busy_rows"), shards * LB_BUSY_ROWS));
  if (programs_.settings().keeps_peaks)
    site_peaks_ = LB_TRY(map_array<lb_site_peak>(programs_.map("site_peaks"), size()));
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
  if (site_peaks_) site_peaks_[site] = {};
  if (is_reserved(site)) {
    const std::lock_guard lock(reserved_mutex_);
    reserved_.push_back(site);
    return;
  }
  forget_stack(hash);
  push_number(free_sites_, site);
}

void SitePool::follow_peak(std::uint32_t table) const {
  const lb_table_peak empty{};
  // A table that finds no room has no peak, which reports then say.
  if (site_peaks_) bpf_map_update_elem(table_peaks_, &table, &empty, BPF_NOEXIST);
}

void SitePool::forget_peak(std::uint32_t table) const {
  if (site_peaks_) delete_key(table_peaks_, table);
}

std::optional<lb_table_peak> SitePool::peak_of(std::uint32_t table) const {
  lb_table_peak peak{};
  return site_peaks_ && look_up(table_peaks_, &table, &peak) ? std::optional(peak) : std::nullopt;
}

lb_amount SitePool::held_at_peak(std::uint32_t site, const lb_table_peak& peak) const {
  const lb_site_peak& figures = site_peaks_[site];
  // A probe saves before it changes them, so they are read first.
  std::pair held(load_shared(figures.live_bytes), load_shared(figures.live_count));
  if (load_shared(figures.saved_for) >= peak.peak_bytes)
    held = {load_shared(figures.saved_bytes), load_shared(figures.saved_count)};
  return {static_cast<__u64>(std::max<__s64>(held.first, 0)), static_cast<__u64>(std::max(held.second, 0))};
}

}  // namespace livebytes
