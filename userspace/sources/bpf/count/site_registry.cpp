#include "sources/bpf/count/site_registry.h"

namespace livebytes {

void SiteRegistry::open(TableId id, ProbedTable table) {
  const SiteId stackless = table.stackless_site;
  tables_[id] = std::move(table);
  newest_ = std::max(newest_, id);
  // The table's id stands in for a hash, as no hash of real frames is so small a number.
  add({.table = id, .site = stackless, .hash = static_cast<std::uint32_t>(id), .complete = false});
}

Site* SiteRegistry::add(SiteFound found) {
  ProbedTable* table = find(found.table);
  if (table == nullptr) {
    kernel_.release(found.site, found.hash);
    return nullptr;
  }
  Site& site = table->sites[found.hash];
  site.table = found.table;
  site.hash = found.hash;
  site.complete = found.complete;
  // A note may have told more than the probes do when they announce the stack again.
  site.inside_allocator |= found.inside_allocator;
  site.ids.push_back(found.site);
  site.forgotten_at.reset();
  if (!site.frames) site.words = std::move(found.words);
  return by_id_.at(static_cast<std::uint32_t>(found.site)) = &site;
}

Site* SiteRegistry::find(SiteId id) const {
  const auto index = static_cast<std::uint32_t>(id);
  return index < by_id_.size() ? by_id_[index] : nullptr;
}

ProbedTable* SiteRegistry::find(TableId id) {
  const auto found = tables_.find(id);
  return found == tables_.end() ? nullptr : &found->second;
}

void SiteRegistry::release(const Site& site) {
  for (const SiteId id : site.ids) {
    kernel_.release(id, site.hash);
    by_id_[static_cast<std::uint32_t>(id)] = nullptr;
  }
}

void SiteRegistry::release_closed_tables() {
  std::erase_if(tables_, [this](const auto& entry) {
    const ProbedTable& table = entry.second;
    if (!table.closed_at) return false;
    for (const auto& [hash, site] : table.sites) release(site);
    kernel_.forget_peak(entry.first);
    return true;
  });
}

}  // namespace livebytes
