// Divides a process's RSS into parts that add up.
#pragma once

#include "model/snapshot.h"

namespace livebytes {

// The most memory that an allocator can have spent on a row of the heap view, had it never used any twice.
std::uint64_t most_memory_spent_on(const Stack& row);

// Sets each process's `account`.
void account_for_rss(Snapshot& snapshot);

}  // namespace livebytes
