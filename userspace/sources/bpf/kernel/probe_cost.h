// What a probe costs on this machine, measured on a function of our own.
#pragma once

#include "sources/bpf/kernel/uprobes.h"

namespace livebytes {

// In nanoseconds of the target's CPU time.
struct ProbeCost {
  double hit = 0;        // on an emulated instruction
  double step = 0;       // more, where the instruction must be single-stepped
  double returning = 0;  // more, for a return probe; an exit's own probe costs about as much

  // At each hit the kernel also passes over the probes that `sharers`, other processes, have on the same address.
  [[nodiscard]] double of(const lb_cost& counts, std::size_t sharers) const {
    constexpr double kHitsPerSharer = 0.04;  // from `scripts/bench scale`
    const auto passed = static_cast<double>(sharers * (counts.calls + counts.returns));
    return hit * (static_cast<double>(counts.calls) + kHitsPerSharer * passed) +
           step * static_cast<double>(counts.stepped) + returning * static_cast<double>(counts.returns) +
           static_cast<double>(counts.work_ns + counts.pages.ns + counts.mappings.ns);
  }
};

Result<ProbeCost> measure_probe_cost(Uprobes& uprobes);

}  // namespace livebytes
