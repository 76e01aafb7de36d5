// Finds the variables of Go's runtime by the code that uses them, as a stripped program has no names for its data.
#pragma once

#include "golang/function_table.h"

namespace livebytes {

// ELF addresses.
struct GoGlobals {
  std::uint64_t buckets = 0;      // runtime.mbuckets
  std::uint64_t sample_rate = 0;  // runtime.MemProfileRate
  std::uint64_t controller = 0;   // runtime.gcController
};

Result<GoGlobals> find_go_globals(const golang::FunctionTable& table);

}  // namespace livebytes
