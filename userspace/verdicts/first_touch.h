// When the first code to touch new pages is also the code that keeps them. Often it is not: a leak takes over the
// memory that a temporary has just freed, and the next temporary then needs a new page.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

// For a row of the resident view: whether it is the program's own, named code.
bool can_own_pages(const Stack& toucher, FrameNames& names);

// The places, as `filling_place` names them, that have asked the heap for at least so many bytes.
std::set<std::string> places_that_allocate(const Subject& subject, double least_bytes);

// Whether a line's pages are so few that they may be the rest of an arena that CPython mapped before the trace. Such
// an arena is not recognised, so its pages go to lines, and mostly to those that make temporaries.
bool may_be_an_old_arena(const Stack& toucher, double touched_bytes);

// For a heap that is probed without a break. `in_old_space` tells that the process takes no new address space.
bool fills_its_own_memory(const Subject& subject, const Stack& toucher, double gain, bool in_old_space);

struct LastingLine {
  const Stack* row;     // of a window
  std::size_t windows;  // that its blocks outlasted
};

// The line, in the toucher's function, whose blocks outlast the windows. Unset unless hardly any other line's do, and
// they are no more than growth at that rate would leave.
std::optional<LastingLine> lasting_line_of(const Subject& subject, const Stack& toucher, double per_second);

}  // namespace livebytes
