// The parts of a terminal report that come from a census.
#pragma once

#include "exporters/terminal/page.h"

namespace livebytes {

// Sums the objects view by holder, type or size, and says what the largest sums are made of.
void add_objects(Page& page, const Snapshot& snapshot, const TerminalOptions& options);
// The shared view as inspect gives it, with a line for each file.
void add_shared_files(Page& page, const Snapshot& snapshot, const TerminalOptions& options);
// Threads that stand at the same place are shown once.
void add_threads(Page& page, const Snapshot& snapshot, const TerminalOptions& options);

// ", as of 4.0s ago", or nothing.
std::string describe_census_age(const Snapshot& snapshot);
std::string describe_allocator(const AllocatorAccount& allocator);
std::string describe_managed_heap(const ManagedHeap& heap);

}  // namespace livebytes
