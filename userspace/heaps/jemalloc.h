// The finder for jemalloc 5.
#pragma once

#include "heaps/heap.h"

namespace livebytes {

// `is_expected` tells whether the process's files show that it has jemalloc.
std::optional<Heap> find_jemalloc(Memory& memory, BlockSink& sink, bool is_expected);

}  // namespace livebytes
