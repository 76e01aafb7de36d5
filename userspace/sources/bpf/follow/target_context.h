// What all targets share. Only the follower's thread uses it.
#pragma once

#include "process/process_meter.h"
#include "sources/bpf/count/update_queue.h"
#include "sources/bpf/follow/attachment.h"
#include "sources/bpf/follow/window_aims.h"
#include "sources/bpf/kernel/kernel.h"

namespace livebytes {

struct TargetContext {
  Kernel& kernel;
  ProbedBinaries& binaries;
  UpdateQueue& updates;
  const WindowAims& aims;
  const TraceSettings& settings;
  Duration started;
  CgroupCache cgroups;
  Attachment::ProcessCounts process_counts;
};

}  // namespace livebytes
