// What tracing a process would do, worked out without touching it.
#pragma once

#include "process/procfs.h"
#include "sources/bpf/plan/probe_plan.h"

namespace livebytes {

struct InspectedFile {
  std::string path;
  ProbePlan plan;
  bool has_unwind_table = false;
  bool has_lines = false;
  bool stripped = false;
};

struct Inspection {
  ProcessStatus status;
  std::vector<InspectedFile> files;
  std::vector<Warning> problems;
};

Result<Inspection> inspect_process(int id, const PlanOptions& options);

}  // namespace livebytes
