// Finds the lines behind the growth of a cgroup's shared, kernel or socket memory, in its processes' tables and its
// own.
#pragma once

#include "verdicts/attribution.h"

namespace livebytes {

using Members = std::span<const Subject* const>;

struct ChargedLines {
  std::vector<Finding> findings;  // the largest first; each is the finding of whoever has most of its line
  std::string leader;             // the line of the first
  double share = 0;
};

ChargedLines name_charged_lines(const Subject& cgroup, Members members, View view, const Growth& growth);

// A line can be found through its process's totals, its cgroup's, and its own table. A verdict with a share is the
// better.
void add_unless_told(Finding finding, std::vector<Finding>& findings);

// Every process that maps new shared pages grows with them. Once their maker is named, the others add nothing.
void drop_mere_sharers(const Snapshot& snapshot, std::vector<Finding>& findings);

}  // namespace livebytes
