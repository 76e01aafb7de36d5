// Chooses what the next windows look for.
#pragma once

#include "inference/block_group.h"

namespace livebytes {

// What further windows would be good for.
struct Aim : Sought {
  bool is_growing = false;
};

// `now` is the time of the census that the groups are of.
Aim find_aim(const BlockGroups& groups, Duration now);

}  // namespace livebytes
