#include "sources/bpf/count/window_keeper.h"

namespace livebytes {

void WindowKeeper::close(Window window, std::vector<TableId> tables, SiteRegistry& registry) {
  // Where the oldest block is young too, this keeps out blocks that are merely in passing use.
  constexpr Duration kLeastLastingAge = std::chrono::milliseconds(5);
  closed_ = std::move(window);
  tables_ = std::move(tables);
  for (const TableId id : tables_) {
    Duration& least_age = registry.table(id).least_age;
    least_age = std::max(least_age, std::min((closed_.end - closed_.start) / 2, kLeastLastingAge));
  }
}

void WindowKeeper::keep_first_half(SiteRegistry& registry, const Tallies& ages) const {
  for (const TableId id : tables_) {
    ProbedTable& table = registry.table(id);
    for (const auto& [hash, site] : table.sites) {
      for (const SiteId site_id : site.ids) table.least_age = std::max(table.least_age, ages[site_id].age / 2);
    }
  }
}

void WindowKeeper::sweep(SiteRegistry& registry, const RowsOf& rows_of) {
  if (!awaits_sweep()) return;
  swept_ = closed_;
  for (const TableId id : std::exchange(tables_, {})) {
    for (Stack& row : rows_of(registry.table(id))) {
      if (row.live_count != 0) swept_->stacks.push_back(std::move(row));
    }
  }
  sort_by_size(swept_->stacks);
}

}  // namespace livebytes
