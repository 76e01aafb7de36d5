// Sums stacks by function, line, module, process or rank, and finds the ranks that differ.
#pragma once

#include <array>

#include "model/comparison.h"

namespace livebytes {

enum class GroupBy : std::uint8_t { kStack, kFunction, kLine, kModule, kProcess, kRank };
// In the same order.
inline constexpr std::array kGroupByNames{"stack", "function", "line", "module", "process", "rank"};

// Each stack counts once, so a view's groups add up to its total. Ordered by view, then largest first.
std::vector<Group> group_stacks(const Snapshot& snapshot, GroupBy by);

std::vector<OddRank> find_odd_ranks(const Snapshot& snapshot);

}  // namespace livebytes
