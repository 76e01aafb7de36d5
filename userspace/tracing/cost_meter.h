// Works out a process's rate of probed calls, and how much they slow it.
#pragma once

#include "kernel/kernel.h"
#include "model/snapshot.h"

namespace livebytes {

struct CostReading {
  Duration time{};
  Duration cpu_time{};
  lb_cost counts{};
  double added_ns = 0;  // what they have cost so far
};

struct CostInterval {
  CostReading from;
  CostReading to;
};

class CostMeter {
 public:
  CostMeter(const Kernel& kernel, int pid, std::uint32_t slot);

  [[nodiscard]] Duration started() const { return first_.time; }
  // Other processes that share its probes. Call it before probes come off, as their hits are priced only later.
  void note_neighbours(std::size_t count) { neighbours_ = std::max(neighbours_, count); }

  // These set the process's `probed_calls`, `calls_per_second` and `slowdown`: since the last reading, or for its life.
  CostInterval read(Process& process);
  void read_at_end(Process& process) const;

 private:
  [[nodiscard]] CostReading now() const;

  const Kernel& kernel_;
  int pid_;
  std::uint32_t slot_;
  std::size_t neighbours_ = 0;
  CostReading first_;
  CostReading last_;
};

}  // namespace livebytes
