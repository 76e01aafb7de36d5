// Compares two snapshots, which may be of different builds.
#pragma once

#include "model/comparison.h"

namespace livebytes {

// Stacks match by view and function names, whatever their process, lines and addresses.
Difference compare_snapshots(const Snapshot& before, const Snapshot& after);

}  // namespace livebytes
