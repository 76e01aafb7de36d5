// Picks the samples of a managed heap that tell what its collections have left.
#pragma once

#include "verdicts/course.h"

namespace livebytes {

// Every sample of these courses must tell of the heap.
inline const ManagedLevels& levels_at(const Course& course, std::size_t index) { return *course.at(index).managed; }

// These give no samples once the next is long overdue, as the process may have gone idle.

// The first after each collection.
Course at_collections(const Course& course);
// The lowest after each collection of the old generation.
Course at_full_collections(const Course& course);

}  // namespace livebytes
