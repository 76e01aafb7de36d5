#include "tracing/cost_meter.h"

#include <algorithm>

namespace livebytes {

void describe_cost(const CostReading& from, const CostReading& to, Process& process) {
  // Where probes take nearly all the time, what is left is smaller than the error of the estimate.
  constexpr double kLeastOwnShare = 0.01;
  process.probed_calls = to.counts.calls;
  if (to.time <= from.time) return;
  process.calls_per_second = static_cast<double>(to.counts.calls - from.counts.calls) / to_seconds(to.time - from.time);
  const double added = to.added_ns - from.added_ns;
  const auto total = static_cast<double>((to.cpu_time - from.cpu_time).count());
  process.slowdown = total > 0 ? added / std::max(total - added, added * kLeastOwnShare) : 0;
}

}  // namespace livebytes
