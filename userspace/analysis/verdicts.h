// Draws conclusions from how a trace's figures have changed.
#pragma once

#include "model/history.h"

namespace livebytes {

// Replaces the snapshot's verdicts with those that `history` supports. Its last point must be the snapshot.
void judge(const History& history, Snapshot& snapshot);

}  // namespace livebytes
