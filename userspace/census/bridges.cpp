#include "census/bridges.h"

namespace livebytes {
namespace {

// A deque knows only the two ends of its chain of blocks, so this adds those between.
std::vector<bool> find_pythons_own(const PythonBlocks& blocks, const Graph& graph) {
  std::vector<bool> is_own(graph.index().count());
  for (std::uint32_t block = 0; block < is_own.size(); ++block) is_own[block] = blocks.is_pythons(block);
  std::vector<std::uint32_t> open = blocks.deque_ends();
  while (!open.empty()) {
    const std::uint32_t owner = open.back();
    open.pop_back();
    int links_left = 2;
    graph.for_each_sure_target(owner, [&](std::uint32_t target) {
      if (is_own[target] || links_left-- <= 0) return;
      is_own[target] = true;
      open.push_back(target);
    });
  }
  return is_own;
}

}  // namespace

Bridges weaken_bridges(const PythonBlocks& blocks, Graph& graph) {
  // From a tensor, its buffer is the third.
  constexpr int kNearSteps = 3;
  Bridges bridges;
  std::vector<bool> is_near = find_pythons_own(blocks, graph);
  std::vector<std::uint32_t> level;
  for (std::uint32_t block = 0; block < is_near.size(); ++block) {
    if (!is_near[block] &&
        graph.distrust_where(block, [&](std::uint32_t target) { return blocks.trait_of(target).type_tag != 0; }))
      bridges.to_objects.push_back(block);
  }
  const std::vector<bool> is_own = is_near;
  const auto step_from = [&](std::uint32_t block) {
    graph.for_each_sure_target(block, [&](std::uint32_t target) {
      if (!is_near[target]) level.push_back(target);
      is_near[target] = true;
    });
  };
  for (std::uint32_t block = 0; block < is_own.size(); ++block) {
    if (is_own[block]) step_from(block);
  }
  for (int step = 1; step < kNearSteps; ++step) {
    for (const std::uint32_t block : std::exchange(level, {})) step_from(block);
  }
  for (const std::uint32_t block : level) {
    if (graph.distrust_where(block, [&](std::uint32_t target) { return !is_near[target]; }))
      bridges.to_far_blocks.push_back(block);
  }
  return bridges;
}

}  // namespace livebytes
