// A stand-in for the function through which torch_npu's allocators report their blocks.
#include "../workload.h"

namespace torch_npu::profiler {

struct MemoryUsage;

SITE void reportMemoryDataToNpuProfiler(const MemoryUsage& usage) { keep(const_cast<MemoryUsage*>(&usage)); }

}  // namespace torch_npu::profiler
