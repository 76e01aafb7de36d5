// Lists the blocks in use of CPython's allocator for small objects.
#pragma once

#include "heaps/heap.h"

namespace livebytes {

// Its territory is the pools, and is empty if there are none. No pool is sought in `claimed`.
Heap find_pymalloc(Memory& memory, BlockSink& sink, const RangeSet& claimed);

}  // namespace livebytes
