// The functions worth probing, as rows of data: a new allocator is a few more rows.
#pragma once

#include <string>
#include <vector>

#include "abi/probe.h"
#include "base/error.h"

namespace livebytes {

struct ProbedFunction {
  std::string symbol;   // a final * stands for any ending
  lb_probe probe{};     // its `function` is filled in with the row's position
  std::string marker;   // the row applies only to a binary that also defines this symbol
  std::string library;  // and only to one whose file name starts with this
};

// Where aliases match several rows, the earliest decides.
std::vector<ProbedFunction> known_functions();
// Those of them that are no malloc.
std::vector<ProbedFunction> runtime_functions();
// A function whose calls are counted as steps.
ProbedFunction step_function(const std::string& symbol);

// Reads "[LIBRARY:]FUNCTION(ARGUMENT,...)", where each argument is size, count, ptr, out or _.
Result<ProbedFunction> parse_pool_function(std::string_view text);

}  // namespace livebytes
