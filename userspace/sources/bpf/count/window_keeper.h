// The last closed window of one process: first as tables that await a sweep, then as rows.
#pragma once

#include "model/snapshot.h"
#include "sources/bpf/count/block_tally.h"

namespace livebytes {

class WindowKeeper {
 public:
  using RowsOf = std::function<std::vector<Stack>(ProbedTable&)>;

  // Takes the place of an earlier window that still awaits its sweep.
  void close(Window window, std::vector<TableId> tables, SiteRegistry& registry);

  [[nodiscard]] bool awaits_sweep() const { return !tables_.empty(); }
  // What is live at any one moment is mostly about to be freed, so only blocks from the window's first half count.
  // That half is measured from the oldest block, as the process may have been idle when the window opened.
  void keep_first_half(SiteRegistry& registry, const Tallies& ages) const;
  void sweep(SiteRegistry& registry, const RowsOf& rows_of);

  [[nodiscard]] const std::optional<Window>& last_swept() const { return swept_; }

 private:
  Window closed_;
  std::vector<TableId> tables_;
  std::optional<Window> swept_;
};

}  // namespace livebytes
