// Works out a process's rate of probed calls, and how much they slow it.
#pragma once

#include "abi/tables.h"
#include "model/snapshot.h"

namespace livebytes {

struct CostReading {
  Duration time{};
  Duration cpu_time{};
  lb_cost counts{};
  double added_ns = 0;  // what they have cost so far
};

// Sets the process's `probed_calls`, `calls_per_second` and `slowdown`.
void describe_cost(const CostReading& from, const CostReading& to, Process& process);

}  // namespace livebytes
