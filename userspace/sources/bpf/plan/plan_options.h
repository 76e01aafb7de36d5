// What the user has asked to be probed.
#pragma once

#include <optional>
#include <vector>

#include "model/view.h"
#include "sources/bpf/plan/functions.h"

namespace livebytes {

struct PlanOptions {
  std::vector<ProbedFunction> functions = known_functions();
  ViewSet views;
  // The python view is off, but the inferred view wants windows on Python's objects.
  bool labels_objects = false;
  bool return_probes = true;
  bool check = false;
  std::uint64_t min_size = 0;
};

View view_of(const lb_probe& probe);

// The view whose probes this one comes and goes with; none if it counts steps. The runtimes' views share theirs.
std::optional<View> probe_group(const lb_probe& probe);
bool is_wanted(std::optional<View> group, const ViewSet& views);

}  // namespace livebytes
