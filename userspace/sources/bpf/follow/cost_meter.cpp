#include "sources/bpf/follow/cost_meter.h"

#include <algorithm>

#include "process/procfs.h"

namespace livebytes {
namespace {

Sampling sampling_between(const lb_sampling& before, const lb_sampling& after) {
  return {after.count - before.count, Duration(after.ns - before.ns)};
}

}  // namespace

Moment CostMeter::now() const { return {monotonic_now(), read_cpu_time(pid_).value_or(last_.cpu_time)}; }

Spending CostMeter::read(Moment moment, Duration strays_until) {
  // An event may be older than the last reading.
  moment = {std::max(moment.time, last_.time), std::max(moment.cpu_time, last_.cpu_time)};
  const lb_cost counts = kernel_.slots.cost_of(slot_);
  const double added_ns = kernel_.probe_cost.of(counts, sharers_) - kernel_.probe_cost.of(counts_, sharers_);
  Spending spending{.wall = moment.time - last_.time,
                    .cpu = moment.cpu_time - last_.cpu_time,
                    .probes = Duration(static_cast<std::int64_t>(added_ns)),
                    .pages = sampling_between(counts_.pages, counts.pages),
                    .mappings = sampling_between(counts_.mappings, counts.mappings),
                    .calls = counts.calls - counts_.calls};
  spending.unseen = std::clamp(std::min(strays_until, moment.time) - last_.time, Duration(), spending.own_time());
  last_ = moment;
  counts_ = counts;
  sharers_ = 0;
  return spending;
}

void CostMeter::describe_calls(Process& process) {
  process.probed_calls = counts_.calls;
  // The last reading of a trace may come just after another, too soon for a call to have been made.
  constexpr Duration kShortestSpan = std::chrono::milliseconds(100);
  if (last_.time - rate_since_ <= (rate_since_ == started_ ? Duration() : kShortestSpan)) return;
  process.calls_per_second = static_cast<double>(counts_.calls - std::exchange(calls_before_rate_, counts_.calls)) /
                             to_seconds(last_.time - std::exchange(rate_since_, last_.time));
}

void CostMeter::describe_all_calls(Process& process) {
  rate_since_ = started_;
  calls_before_rate_ = 0;
  describe_calls(process);
}

}  // namespace livebytes
