// Sums an owner's rows by the line that is to blame for them.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

inline bool is_on_device(const Stack& row) { return row.view->on_device || !device_of(row).empty(); }
inline std::uint64_t freed_by(const Stack& row) {
  return row.allocated_bytes - std::min(row.allocated_bytes, row.live_bytes);
}

struct Line {
  View view;
  std::string name;  // "remember (cache.cpp:12)", "train.py:8"
  bool on_device = false;
  bool hidden = false;
  std::vector<const History::Series*> rows;
  std::vector<Sample> samples;

  [[nodiscard]] double live_bytes() const { return samples.back().bytes; }
  [[nodiscard]] double freed_bytes() const;
  [[nodiscard]] bool is_estimated() const;
  // What its blocks take of the heap for each byte that they asked for.
  [[nodiscard]] double cost_per_byte() const;
  // The row that has gained most since that sample.
  [[nodiscard]] const Stack& leading_row(const Course& course, std::size_t first) const;
};

inline bool is_probed(View view) { return !view->from_census && view != View::kGo; }

// Of the rows that changed after the course's sample `first`, but for copied pages. Ordered by their view's rank.
std::vector<Line> lines_of(const Subject& subject, std::size_t first, bool (*is_wanted)(View) = is_probed);

// Of the blocks that a line has gained since `first`, the share that can have replaced blocks from before its table
// began. It is over 1 where other old blocks were freed too. Unset if nothing tells.
std::optional<double> most_turnover_in(const Line& line, const Subject& subject, std::size_t first);

// Whether its rise may be blocks that were freed unseen. Some of those have their addresses used again, and so count as
// freed; a line that hardly ever frees has none.
bool may_hold_freed_blocks(const Line& line, const Subject& subject);

// Whether a gain since `first` is too large to be a sawtooth that the snapshots meet a little later each time.
bool outweighs_frees(const Line& line, const Subject& subject, double gain);

}  // namespace livebytes
