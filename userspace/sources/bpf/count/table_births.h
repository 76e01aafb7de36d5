// Tells the inference which stack made which block of a heap table.
#pragma once

#include "sources/bpf/count/frame_namer.h"
#include "sources/bpf/count/site_registry.h"

namespace livebytes {

// For a window's table, once its blocks have been swept into its `survivors`. `figures` counts only unknown frees.
WindowBirths births_of_closed(ProbedTable& table, WindowFigures figures, FrameNamer& namer);

// `kernel` must outlive the result.
BirthLister births_of_open(TableId id, ProbedTable& table, KernelCounters& kernel, FrameNamer& namer);

}  // namespace livebytes
