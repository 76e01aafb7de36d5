#include "kernel/site_table.h"

#include <bpf/bpf.h>

#include <algorithm>

#include "kernel/maps.h"

namespace livebytes {
namespace {
constexpr std::uint32_t kSupplyBatch = 32 << 10;
}  // namespace

SiteTable::SiteTable(const Programs& programs)
    : programs_(programs),
      free_sites_(programs.map("free_sites")),
      site_by_hash_(programs.map("site_by_hash")),
      first_spare_(size() - kSpareSites) {
  for (std::uint32_t site = size(); site > first_spare_;) spares_.push_back(--site);
}

Status SiteTable::open() {
  const std::size_t count = std::size_t{size()} * (programs_.settings().shard_mask + 1);
  counters_ = LB_TRY(map_array<lb_site_counters>(programs_.map("site_counters"), count));
  supply();
  return {};
}

void SiteTable::supply() {
  const std::uint32_t end = std::min(supplied_ + kSupplyBatch, first_spare_);
  while (supplied_ < end) push_number(free_sites_, supplied_++);
}

std::optional<std::uint32_t> SiteTable::take_spare() {
  const std::lock_guard lock(spares_mutex_);
  if (spares_.empty()) return std::nullopt;
  const std::uint32_t site = spares_.back();
  spares_.pop_back();
  return site;
}

lb_site_counters SiteTable::read(std::uint32_t site) const {
  const std::uint32_t last_shard = programs_.settings().shard_mask;
  const std::ptrdiff_t stride = size();
  lb_site_counters sum{};
  for (std::uint32_t shard = 0; shard <= last_shard; ++shard) {
    sum.freed_bytes += load_shared(counters_[shard * stride + site].freed_bytes);
    sum.freed_count += load_shared(counters_[shard * stride + site].freed_count);
  }
  for (std::uint32_t shard = 0; shard <= last_shard; ++shard) {
    sum.allocated_bytes += load_shared(counters_[shard * stride + site].allocated_bytes);
    sum.allocated_count += load_shared(counters_[shard * stride + site].allocated_count);
  }
  sum.freed_bytes = std::min(sum.freed_bytes, sum.allocated_bytes);
  sum.freed_count = std::min(sum.freed_count, sum.allocated_count);
  return sum;
}

void SiteTable::unlist(std::uint64_t hash) const { bpf_map_delete_elem(site_by_hash_, &hash); }

void SiteTable::add_totals(std::uint32_t site, const lb_site_counters& totals) {
  for (const auto field : {&lb_site_counters::allocated_bytes, &lb_site_counters::allocated_count,
                           &lb_site_counters::freed_bytes, &lb_site_counters::freed_count}) {
    __atomic_fetch_add(&(counters_[site].*field), totals.*field, __ATOMIC_RELAXED);
  }
}

void SiteTable::release(std::uint32_t site, std::uint64_t hash) {
  const std::ptrdiff_t stride = size();
  for (std::uint32_t shard = 0; shard <= programs_.settings().shard_mask; ++shard)
    counters_[shard * stride + site] = {};
  if (is_spare(site)) {
    const std::lock_guard lock(spares_mutex_);
    spares_.push_back(site);
    return;
  }
  unlist(hash);
  push_number(free_sites_, site);
}

}  // namespace livebytes
