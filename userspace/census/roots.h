// Marks what a process can still reach: from Python's variables first, then from its globals, then from its threads,
// then from its other memory.
#pragma once

#include "census/arrow_buffers.h"
#include "process/threads.h"

namespace livebytes {

struct RootSources {
  Memory& memory;
  Modules& modules;
  const RangeSet& territory;  // of the allocators
  const RangeSet& pools;      // pymalloc's part of that
  const ArrowColumns& columns;
  std::span<const ThreadState> threads;
  std::span<const std::uint64_t> epoll_data;
  bool is_moving = false;  // its threads ran during the pass
  bool wants_names = true;
  PythonBlocks* python = nullptr;
};

// `late` has the last pass's late pointers, and gets this one's.
void mark_from_roots(const RootSources& sources, Graph& graph, Kinds& kinds, Paths& paths,
                     std::vector<LatePointer>& late);

}  // namespace livebytes
