// Groups of stacks, and ranks, as people read them in a terminal.
#pragma once

#include "exporters/terminal/options.h"
#include "model/comparison.h"

namespace livebytes {

std::string render_groups(const Snapshot& snapshot, const std::vector<Group>& groups, const TerminalOptions& options);
std::string render_odd_ranks(const std::vector<OddRank>& ranks, const TerminalOptions& options);

}  // namespace livebytes
