// Words the damage that finders have met in a heap that stands still.
#pragma once

#include "census/allocators.h"
#include "census/graph.h"
#include "model/snapshot.h"
#include "process/threads.h"

namespace livebytes {

struct Scene {
  std::span<const ThreadState> threads;
  std::optional<int> crashed_thread;
  bool crashed_in_allocator = false;
};

// Damage that a thread may only be passing through, in the middle of malloc or free, gets a warning and no finding.
// `graph` is null, or has every block marked.
void report_damage(const Heaps& heaps, const Scene& scene, Modules& modules, const Graph* graph, Paths& paths,
                   std::vector<Finding>& findings, std::vector<Warning>& warnings);

}  // namespace livebytes
