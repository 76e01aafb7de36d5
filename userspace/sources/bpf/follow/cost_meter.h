// Reads what the probes have cost a process, and its rate of probed calls.
#pragma once

#include "model/snapshot.h"
#include "sources/bpf/follow/slowdown.h"
#include "sources/bpf/kernel/kernel.h"

namespace livebytes {

// A time, and the CPU time that a process had used by then.
struct Moment {
  Duration time{};
  Duration cpu_time{};
};

class CostMeter {
 public:
  CostMeter(const Kernel& kernel, int pid, std::uint32_t slot, Moment start)
      : kernel_(kernel), pid_(pid), slot_(slot), started_(start.time), last_(start), rate_since_(start.time) {}

  [[nodiscard]] Duration started() const { return started_; }
  [[nodiscard]] Moment now() const;
  // These two are as of the last reading.
  [[nodiscard]] Moment last() const { return last_; }
  [[nodiscard]] const lb_cost& counts() const { return counts_; }
  // What the probes have added by now, in all.
  [[nodiscard]] Duration cost_so_far() const {
    return Duration(static_cast<std::int64_t>(kernel_.probe_cost.of(kernel_.slots.cost_of(slot_), 0)));
  }

  // Other processes that share its probes. Call it before probes come off, as their hits are priced only later.
  void note_sharers(std::size_t count) { sharers_ = std::max(sharers_, count); }

  // What it has spent since the last reading. It had breakpoints that are not its own until `strays_until`.
  Spending read(Moment moment, Duration strays_until);

  // These set the process's `probed_calls` and `calls_per_second`: since the last such call, or for its life.
  void describe_calls(Process& process);
  void describe_all_calls(Process& process);

 private:
  const Kernel& kernel_;
  int pid_;
  std::uint32_t slot_;
  Duration started_;
  std::size_t sharers_ = 0;
  Moment last_;
  lb_cost counts_{};
  Duration rate_since_;
  std::uint64_t calls_before_rate_ = 0;
};

}  // namespace livebytes
