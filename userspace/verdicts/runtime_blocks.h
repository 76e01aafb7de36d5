// Keeps a runtime's own code from the blame for the native blocks of a process that has a managed heap.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

// The runtime allocates for whichever code it runs. So findings that have no frame of that code become one that says
// what the blocks are for, as far as that is known.
void spare_the_runtime(const Subject& subject, std::vector<Finding>& findings);

}  // namespace livebytes
