// Judges a heap that has a collector by what its collections leave, and keeps its runtime's own code from blame.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

inline constexpr const char* kManagedHeapPart = "managed_heap";

// These are for a process that has such a heap, with a course from `Course::outside_managed_heap`.
std::vector<Finding> judge_managed_heap(const Subject& subject);

// The native growth, in bytes a second, that may be only the collector's own tables keeping up with the heap.
double collectors_overhead(const Subject& subject, std::size_t first);

// The runtime allocates for whichever code it runs. So findings that have no frame of that code become one that says
// what the blocks are for, as far as that is known.
void spare_the_runtime(const Subject& subject, std::vector<Finding>& findings);

// ". " and the advice, for a process with this heap.
std::string tell_next_step(std::string_view advice, const Process& process);

}  // namespace livebytes
