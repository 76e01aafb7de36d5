// Finds, by their symbols, the functions of a binary that are worth probing.
#pragma once

#include <map>

#include "elf/binary.h"
#include "model/warning.h"
#include "sources/bpf/plan/plan_options.h"

namespace livebytes {

struct ChosenFunction {
  lb_probe probe{};
  std::uint64_t size = 0;
  std::string name;
};

struct FunctionChoice {
  std::map<std::uint64_t, ChosenFunction> functions;  // by address, as aliases abound
  std::vector<Warning> warnings;
  bool has_hidden_allocator = false;
};

FunctionChoice choose_functions(const Binary& binary, const PlanOptions& options);

// What to tell of a process whose binaries, between them, feed only the `probed` views.
std::vector<Warning> missing_probe_warnings(const ViewSet& wanted, const ViewSet& probed, bool is_go);

}  // namespace livebytes
