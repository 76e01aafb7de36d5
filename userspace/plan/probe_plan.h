// Decides which probes a binary gets. It reads the file and changes nothing.
#pragma once

#include <string>
#include <vector>

#include "elf/binary.h"
#include "model/snapshot.h"
#include "plan/functions.h"

namespace livebytes {

struct PlannedProbe {
  std::uint64_t address = 0;  // in the ELF file
  std::uint64_t offset = 0;
  lb_probe probe{};
  bool probe_return = false;
};

struct ProbePlan {
  std::vector<PlannedProbe> probes;
  std::vector<Warning> skipped;
  bool sees_heap = false;
};

struct PlanOptions {
  std::vector<ProbedFunction> functions = known_functions();
};

ProbePlan plan_probes(const Binary& binary, const PlanOptions& options);

// For a process in which no binary's plan sees the heap.
Warning no_allocator_warning();

}  // namespace livebytes
