// Decides which probes a binary gets. It reads the file and changes nothing.
#pragma once

#include <string>
#include <vector>

#include "elf/binary.h"
#include "model/snapshot.h"
#include "sources/bpf/plan/function_choice.h"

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

ProbePlan plan_probes(const Binary& binary, const PlanOptions& options);

// Other views are left to other sources. Everything else in the BPF source takes only these.
ViewSet fed_by_probes(ViewSet views);

}  // namespace livebytes
