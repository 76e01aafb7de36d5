#include "sources/bpf/plan/object_probes.h"

#include <fmt/core.h>

#include "python/birth_sites.h"

namespace livebytes {

void plan_object_probes(const Binary& binary, const PlanOptions& options, ProbePlan& plan) {
  if (!options.labels_objects && !options.views.contains(View::kPython)) return;
  // Whoever loads the binary reports an interpreter that cannot be read.
  const auto interpreter = find_interpreter(binary);
  if (!interpreter || !*interpreter || !(options.labels_objects || (*interpreter)->inlined_allocator)) return;
  const Result<BirthSites> sites = find_birth_sites(binary.file, **interpreter);
  if (!sites) {
    plan.why_no_births =
        Warning({"the lines of Python's small objects are not known: " + sites.error().message(),
                 (*interpreter)->free_threaded ? "read the resident view" : "start it with PYTHONMALLOC=malloc"});
    return;
  }
  plan.has_births = true;
  std::erase_if(plan.probes,
                [](const PlannedProbe& planned) { return probe_group(planned.point.probe) == View::kPython; });
  std::erase_if(plan.functions, [](const PlannedFunction& function) { return function.view == View::kPython; });
  for (auto [address, point] : sites->points) {
    point.probe = {.operation = LB_OP_BIRTH, .view = LB_SLOT_PYTHON};
    if (const auto offset = binary.file.offset_of(address)) plan.probes.push_back({address, *offset, point});
  }
  const std::size_t count = sites->points.size();
  plan.functions.push_back({fmt::format("{} of {} places that make an object", count, count + sites->unresolved),
                            View::kPython, Method::kExit});
}

}  // namespace livebytes
