// Divides a process's RSS into parts that add up.
#pragma once

#include "model/snapshot.h"

namespace livebytes {

// Sets each process's `account`.
void account_for_rss(Snapshot& snapshot);

}  // namespace livebytes
