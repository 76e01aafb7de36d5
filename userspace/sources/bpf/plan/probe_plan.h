// Decides which probes a binary gets. It reads the file and changes nothing.
#pragma once

#include <string>
#include <vector>

#include "elf/binary.h"
#include "model/snapshot.h"
#include "sources/bpf/plan/functions.h"

namespace livebytes {

struct PlannedProbe {
  std::uint64_t address = 0;  // in the ELF file
  std::uint64_t offset = 0;
  lb_probe probe{};
  bool probe_return = false;
};

struct ProbePlan {
  // Frees and exits come before the entries that open a call, which is the order to attach them in.
  std::vector<PlannedProbe> probes;
  std::vector<Warning> skipped;
  ViewSet views;  // those that its probes feed

  bool has_hidden_allocator = false;
};

struct PlanOptions {
  std::vector<ProbedFunction> functions = known_functions();
  ViewSet views;
  bool return_probes = true;
  bool check = false;
};

ProbePlan plan_probes(const Binary& binary, const PlanOptions& options);

// Other views are left to other sources. Everything else in the BPF source takes only these.
ViewSet fed_by_probes(ViewSet views);

View view_of(const lb_probe& probe);

// The view whose probes this one comes and goes with; none if it counts steps. The runtimes' views share theirs.
std::optional<View> probe_group(const lb_probe& probe);
bool is_wanted(std::optional<View> group, const ViewSet& views);

// What to tell of a process whose binaries, between them, feed only the `probed` views.
std::vector<Warning> missing_probe_warnings(const ViewSet& wanted, const ViewSet& probed);

}  // namespace livebytes
