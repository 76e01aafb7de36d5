// Decides which probes a binary gets. It reads the file and changes nothing.
#pragma once

#include <string>
#include <vector>

#include "elf/binary.h"
#include "machine_code/code_index.h"
#include "model/snapshot.h"
#include "sources/bpf/plan/function_choice.h"

namespace livebytes {

struct PlannedProbe {
  std::uint64_t address = 0;  // in the ELF file
  std::uint64_t offset = 0;
  lb_point point{};

  [[nodiscard]] bool probes_return() const { return point.probe.flags & LB_PROBE_RETURN_PROBED; }
};

// How a function's likeliest path is seen.
enum class Method : std::uint8_t {
  kEntry,
  kExit,  // one trap tells of the whole call
  kEntryAndExit,
  kLargeOnly,      // small requests that its cache serves meet no probe
  kOtherFunction,  // it jumps to one that has probes
  kReturnProbe,
};

struct PlannedFunction {
  std::string name;
  View view;
  Method method = Method::kEntry;
  bool stepped = false;
};

struct ProbePlan {
  // Frees and ends come before the probes that begin a call, which is the order to attach them in.
  std::vector<PlannedProbe> probes;
  std::vector<PlannedFunction> functions;
  // The heap's functions and those that they jump to. What is mapped from below them is the allocator's.
  std::set<CodeRange> allocator_code;
  std::vector<Warning> skipped;
  ViewSet views;  // those that its probes feed

  bool has_hidden_allocator = false;
  // Python's objects are seen as they are made, and never as they are freed.
  bool has_births = false;
  std::optional<Warning> why_no_births;  // where they were wanted
};

ProbePlan plan_probes(const Binary& binary, const PlanOptions& options);

// Other views are left to other sources. Everything else in the BPF source takes only these.
ViewSet fed_by_probes(ViewSet views);

}  // namespace livebytes
