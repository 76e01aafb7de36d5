// Joins the births of Python's objects to a census, which tells those that live.
#pragma once

#include "census/block_lookup.h"
#include "inference/births.h"

namespace livebytes {

// It counts only those that are at least `least_age` old.
LiveObjects find_live_objects(const BirthLister& births, BlockLookup& blocks, Duration least_age);

}  // namespace livebytes
