// Ranks processes by how much they need a reader's attention, and picks the view to look at first.
#pragma once

#include "analysis/recent_change.h"

namespace livebytes {

struct Standing {
  const Process* process = nullptr;
  const Finding* worst = nullptr;  // null if it has none
  double bytes_per_second = 0;     // by its verdicts, in the part of its memory that grows fastest
  std::int64_t change = 0;         // of its RSS, lately
};

// Those that crashed or misused their heap come first, then those that grow, fastest first, and then the rest by their
// recent gain and their size. Past processes with no finding come last.
std::vector<Standing> rank_processes(const Snapshot& snapshot, const RecentChange& recent);

// The rows of one owner, or else of all but past processes. Includes those that hold nothing now.
std::vector<const Stack*> rows_of(const Snapshot& snapshot, std::optional<Owner> owner);

// The one that is nearest to the user's code, of those with a third as many bytes as any. Unset if there is none.
std::optional<View> most_telling_view(const std::map<View, std::uint64_t>& bytes);
// The view of the worst finding that has one among these rows. Else the most telling of those that explain a
// recent gain after a late attach, or else of all.
View main_view(const Snapshot& snapshot, std::span<const Stack* const> rows);

}  // namespace livebytes
