// The doctor command: what this machine allows, and what would be probed in a process.
#pragma once

#include "kernel/programs.h"
#include "plan/probe_plan.h"

namespace livebytes {

struct DoctorOptions {
  std::vector<int> pids;
  KernelOptions kernel;
  PlanOptions plan;
};

// The status is 1 if tracing would fail.
Result<int> run(const DoctorOptions& options);

}  // namespace livebytes
