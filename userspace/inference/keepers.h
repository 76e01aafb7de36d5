// Whose a group's growth is. A cache and a leak can share a group, and the cache then has most of its new blocks.
#pragma once

#include "inference/block_group.h"
#include "model/names.h"

namespace livebytes {

// The votes among which it is to be shared. Empty if that cannot be told.
Votes find_keepers(const BlockGroup& group, FrameNames& names);

}  // namespace livebytes
