// Works out a process's rate of probed calls, and how much they slow it.
#pragma once

#include "kernel/probe_cost.h"
#include "model/snapshot.h"

namespace livebytes {

struct CostReading {
  Duration time{};
  Duration cpu_time{};
  lb_cost counts{};
};

// Sets the process's `probed_calls`, `calls_per_second` and `slowdown`.
void describe_cost(const CostReading& from, const CostReading& to, const ProbeCost& cost, Process& process);

}  // namespace livebytes
