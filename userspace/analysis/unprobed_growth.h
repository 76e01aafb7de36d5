// Notices a process whose memory grows through an allocator that has no probes, whatever kind that is.
#pragma once

#include "model/history.h"

namespace livebytes {

// Gives each such process a warning, and withdraws its `heap_probed`, so that no verdict takes its heap for whole.
// A recording keeps both. The last point of `history` must be the snapshot.
void warn_of_unprobed_growth(const History& history, Snapshot& snapshot);

}  // namespace livebytes
