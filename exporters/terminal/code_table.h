// One view as a table with a row for each line of code.
#pragma once

#include "analysis/code_lines.h"
#include "analysis/recent_change.h"
#include "exporters/terminal/page.h"

namespace livebytes {

// The end of a row: its line, its labels, and its holder or its callers.
TextLine describe_line(const CodeLine& line);

// The snapshot must outlive it.
class CodeTable {
 public:
  // Rows of other views are passed over.
  CodeTable(const Snapshot& snapshot, View view, std::span<const Stack* const> rows, const RecentChange& recent,
            bool by_count);

  // Of the lines that grow or are at least `least_share` of the whole, `most` are shown. `ending` follows the total and
  // its owner.
  void add_to(Page& page, std::size_t most, double least_share, const std::string& ending) const;

 private:
  [[nodiscard]] TextLine headline(const std::string& ending) const;
  [[nodiscard]] TextLine figures_of(const CodeLine& line, std::size_t owner_width) const;
  [[nodiscard]] std::string owners_of(const CodeLine& line) const;
  [[nodiscard]] bool is_tiny(const CodeLine& line, double least_share) const;

  const Snapshot& snapshot_;
  View view_;
  bool by_count_;
  std::string change_heading_;  // empty for no such column
  std::vector<CodeLine> lines_;
  std::set<Owner> owners_;
  Amount all_;
  std::uint64_t unattributed_bytes_ = 0, incomplete_bytes_ = 0;
  bool estimated_ = false;
  bool began_late_ = false;
};

}  // namespace livebytes
