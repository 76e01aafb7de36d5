// Finds the functions that link-time optimisation has given a copy of an allocator's fast path.
// Each copy still calls the allocator's slow path, which is too large to be inlined, and that gives it away.
#pragma once

#include "sources/bpf/plan/allocator_symbols.h"

namespace livebytes {

struct InlinedCopy {
  std::uint64_t address = 0;  // of the function that holds it
  std::string function;
  const char* allocator = "";
  bool frees = false;  // or else it allocates
};

// Leaves out the allocator's own functions.
std::vector<InlinedCopy> find_inlined_copies(const Binary& binary, const AllocatorSymbols& symbols);

}  // namespace livebytes
