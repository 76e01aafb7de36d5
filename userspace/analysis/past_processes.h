// Tells the processes that make up a snapshot's moment from those that had ended before it.
#pragma once

#include "model/snapshot.h"

namespace livebytes {

// Sets `is_past`. While any process runs, every ended one is past. Once all have ended, the moment is the one in their
// last second at which those that still ran held most, so that a launcher does not put its job in the past.
void mark_past_processes(Snapshot& snapshot);

}  // namespace livebytes
