// HotSpot's performance counters: the "hsperfdata" that jstat reads.
#pragma once

#include "base/byte_reader.h"
#include "base/error.h"
#include "model/managed_heap.h"

namespace livebytes {

// The most that -XX:PerfDataMemorySize allows.
inline constexpr std::uint64_t kMostPerfDataBytes = 2 << 20;

struct PerfData {
  ManagedHeap heap;  // but for what is resident
  bool has_heap = false;
  bool keeps_frame_pointers = false;
};

Result<PerfData> parse_perf_data(Bytes bytes);

}  // namespace livebytes
