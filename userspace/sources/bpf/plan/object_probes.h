// Decides how the small objects of a binary's CPython are seen.
#pragma once

#include "sources/bpf/plan/probe_plan.h"

namespace livebytes {

// Adds probes on their births, unless those on pymalloc's functions can give an exact view.
void plan_object_probes(const Binary& binary, const PlanOptions& options, ProbePlan& plan);

}  // namespace livebytes
