// Gives each group's bytes to the stacks that feed it, or groups like it.
#pragma once

#include "inference/block_group.h"

namespace livebytes {

// They add up to the groups' bytes and blocks.
std::vector<Stack> make_inferred_rows(const BlockGroups& groups);

// For a heap that has no groups: adds one row for what `objects` has beyond `rows`.
void add_the_rest(std::span<const Stack> objects, std::vector<Stack>& rows);

}  // namespace livebytes
