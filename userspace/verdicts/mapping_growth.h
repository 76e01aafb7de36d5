// Judges the number of a process's mappings, which the kernel limits whatever their size.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

// Where a line has a finding already, that one gains the count.
void judge_mappings(const Subject& whole, std::vector<Finding>& findings);

}  // namespace livebytes
