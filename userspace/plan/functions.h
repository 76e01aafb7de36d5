// The functions worth probing, as rows of data: a new allocator is a few more rows.
#pragma once

#include <string>
#include <vector>

#include "abi/probe.h"

namespace livebytes {

struct ProbedFunction {
  std::string symbol;
  lb_probe probe{};  // its `function` is the row's position
};

std::vector<ProbedFunction> known_functions();

}  // namespace livebytes
