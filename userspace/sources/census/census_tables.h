// Puts a census into a snapshot.
#pragma once

#include "census/census.h"
#include "session/snapshot_builder.h"

namespace livebytes {

// For a process that the builder has.
void add_census(const Census& census, ProcessId id, SnapshotBuilder& builder);

}  // namespace livebytes
