// Draws conclusions from how a trace's figures have changed.
#pragma once

#include "model/history.h"

namespace livebytes {

// Whether a kind of finding is drawn from the figures, rather than seen to happen.
bool is_verdict(const std::string& kind);

// Replaces the snapshot's verdicts with those that `history` supports. Its last point must be the snapshot.
void judge(const History& history, Snapshot& snapshot);

}  // namespace livebytes
