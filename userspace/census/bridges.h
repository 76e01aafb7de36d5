// Where native blocks lie between a variable and what it may hold, any of their words may be stale. A file's buffer can
// be where a list once was, and a tensor's padding can point into a library's tables. So such pointers are made weak,
// and are followed once all surer ways have been.
#pragma once

#include "census/graph.h"

namespace livebytes {

// The blocks whose pointers were made weak.
struct Bridges {
  std::vector<std::uint32_t> to_objects;
  std::vector<std::uint32_t> to_far_blocks;  // several native blocks from any object
};

Bridges weaken_bridges(const PythonBlocks& blocks, Graph& graph);

}  // namespace livebytes
