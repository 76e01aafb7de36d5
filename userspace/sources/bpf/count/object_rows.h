// The python view of a process whose objects are seen only as they are made.
#pragma once

#include "inference/births.h"

namespace livebytes {

// Both take what the last census found, or null.
void keep_live_objects(std::vector<Stack>& rows, const LiveObjects* objects);
Warning describe_coverage(const LiveObjects* objects);

}  // namespace livebytes
