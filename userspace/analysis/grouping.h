// Sums stacks by function, line, module, process or rank, and finds the ranks that differ.
#pragma once

#include "model/comparison.h"

namespace livebytes {

enum class GroupBy : std::uint8_t { kStack, kFunction, kLine, kModule, kProcess, kRank };

// Each stack counts once, so a view's groups add up to its total. Ordered by view, then largest first.
std::vector<Group> group_stacks(const Snapshot& snapshot, GroupBy by);

std::vector<OddRank> find_odd_ranks(const Snapshot& snapshot);

}  // namespace livebytes
