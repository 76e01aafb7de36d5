// Arrow takes its columns from a mimalloc or jemalloc of its own, which no finder may read. But each has a small C++
// object that tells where it is and how large.
#pragma once

#include "census/graph.h"

namespace livebytes {

// The bytes of each column that is no block itself, by the block of its object.
using ArrowColumns = std::map<std::uint32_t, std::uint64_t>;

ArrowColumns find_arrow_columns(Memory& memory, const Graph& graph, Paths& paths);

}  // namespace livebytes
