// Works out a process's rate of probed calls, and how much they slow it.
#pragma once

#include "model/snapshot.h"
#include "sources/bpf/follow/budget.h"
#include "sources/bpf/kernel/kernel.h"

namespace livebytes {

struct CostSample {
  Duration time{};
  Duration cpu_time{};
  lb_cost counts{};
  double added_ns = 0;  // what they have cost so far
};

struct CostInterval {
  CostSample from;
  CostSample to;

  [[nodiscard]] Spending spending(std::uint64_t rss_bytes) const;
};

class CostMeter {
 public:
  CostMeter(const Kernel& kernel, int pid, std::uint32_t slot);

  [[nodiscard]] Duration started() const { return first_.time; }
  // Other processes that share its probes. Call it before probes come off, as their hits are priced only later.
  void note_sharers(std::size_t count) { sharers_ = std::max(sharers_, count); }

  // These set the process's `probed_calls`, `calls_per_second` and `slowdown`: since the last reading, or for its life.
  CostInterval read(Process& process);
  void read_at_end(Process& process) const;

 private:
  [[nodiscard]] CostSample now() const;

  const Kernel& kernel_;
  int pid_;
  std::uint32_t slot_;
  std::size_t sharers_ = 0;
  CostSample first_;
  CostSample last_;
};

}  // namespace livebytes
