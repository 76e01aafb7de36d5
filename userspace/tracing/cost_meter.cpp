#include "tracing/cost_meter.h"

#include <algorithm>

#include "process/procfs.h"

namespace livebytes {
namespace {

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

}  // namespace

CostMeter::CostMeter(const Kernel& kernel, int pid, std::uint32_t slot) : kernel_(kernel), pid_(pid), slot_(slot) {
  first_ = last_ = now();
}

CostReading CostMeter::now() const {
  const lb_cost counts = kernel_.processes.cost_of(slot_);
  const ProbeCost& cost = kernel_.probe_cost;
  return {monotonic_now(), read_cpu_time(pid_).value_or(last_.cpu_time), counts,
          last_.added_ns + cost.of(counts, neighbours_) - cost.of(last_.counts, neighbours_)};
}

CostInterval CostMeter::read(Process& process) {
  const CostInterval interval{last_, now()};
  last_ = interval.to;
  neighbours_ = 0;
  describe_cost(interval.from, interval.to, process);
  return interval;
}

void CostMeter::read_at_end(Process& process) const {
  // Without its final CPU time, only the calls up to the last reading can be set against it.
  const CostReading reading = now();
  describe_cost(first_, reading.cpu_time != last_.cpu_time ? reading : last_, process);
  process.probed_calls = reading.counts.calls;
}

}  // namespace livebytes
