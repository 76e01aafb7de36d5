// Gives each group's bytes to the stacks that feed it, or groups like it.
#pragma once

#include "inference/block_group.h"

namespace livebytes {

// They add up to the groups' bytes and blocks.
std::vector<Stack> make_inferred_rows(const BlockGroups& groups);

}  // namespace livebytes
