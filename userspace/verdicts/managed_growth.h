// Judges a heap that has a collector by what its collections leave.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

// These are for a process that has such a heap, with a course from `Course::outside_managed_heap`.
std::vector<Finding> judge_managed_heap(const Subject& subject);

// The native growth, in bytes a second, that may be only the collector's own tables keeping up with the heap.
double collectors_overhead(const Subject& subject, std::size_t first);

// ". " and the advice, for a process with this heap.
std::string tell_next_step(std::string_view advice, const Process& process);

}  // namespace livebytes
