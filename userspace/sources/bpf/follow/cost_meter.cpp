#include "sources/bpf/follow/cost_meter.h"

#include <algorithm>

#include "process/procfs.h"

namespace livebytes {
namespace {

void describe_cost(const CostSample& from, const CostSample& to, Process& process) {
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

Spending CostInterval::spending(std::uint64_t rss_bytes) const {
  return {.wall = to.time - from.time,
          .cpu = to.cpu_time - from.cpu_time,
          .probes = Duration(static_cast<std::int64_t>(to.added_ns - from.added_ns)),
          .pages = Duration(to.counts.page_ns - from.counts.page_ns),
          .calls = to.counts.calls - from.counts.calls,
          .rss_bytes = rss_bytes};
}

CostMeter::CostMeter(const Kernel& kernel, int pid, std::uint32_t slot) : kernel_(kernel), pid_(pid), slot_(slot) {
  first_ = last_ = now();
}

CostSample CostMeter::now() const {
  const lb_cost counts = kernel_.slots.cost_of(slot_);
  const ProbeCost& cost = kernel_.probe_cost;
  return {monotonic_now(), read_cpu_time(pid_).value_or(last_.cpu_time), counts,
          last_.added_ns + cost.of(counts, sharers_) - cost.of(last_.counts, sharers_)};
}

CostInterval CostMeter::read(Process& process) {
  const CostInterval interval{last_, now()};
  last_ = interval.to;
  sharers_ = 0;
  describe_cost(interval.from, interval.to, process);
  return interval;
}

void CostMeter::read_at_end(Process& process) const {
  // Without its final CPU time, only the calls up to the last reading can be set against it.
  const CostSample reading = now();
  describe_cost(first_, reading.cpu_time != last_.cpu_time ? reading : last_, process);
  process.probed_calls = reading.counts.calls;
}

}  // namespace livebytes
