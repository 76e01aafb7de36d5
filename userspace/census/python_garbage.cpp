#include "census/python_garbage.h"

namespace livebytes {

void mark_garbage(const PythonBlocks& blocks, Graph& graph, Paths& paths, bool is_moving) {
  if (graph.unmarked_count() == 0) return;
  const std::uint32_t count = graph.index().count();
  std::vector<bool> is_pointed_to(count);
  for (std::uint32_t block = 0; block < count; ++block) {
    if (!graph.is_marked(block))
      graph.for_each_target(block, [&](std::uint32_t target) { is_pointed_to[target] = true; });
  }
  // What a block holds that nothing at all points to, the collector will never free.
  std::vector<bool> is_leaked(count);
  std::vector<std::uint32_t> open;
  const auto leak = [&](std::uint32_t block) {
    if (!graph.is_marked(block) && !is_leaked[block]) open.push_back(block);
    is_leaked[block] = true;
  };
  for (std::uint32_t block = 0; block < count; ++block) {
    if (!is_pointed_to[block]) leak(block);
    while (!open.empty()) {
      const std::uint32_t next = open.back();
      open.pop_back();
      // A native block's pointers to objects have all been made weak.
      if (blocks.is_pythons(next)) {
        graph.for_each_sure_target(next, leak);
      } else {
        graph.for_each_target(next, leak);
      }
    }
  }
  // A container that is resized during a pass seems to have let go of its items, and each tensor is a cycle.
  const char* name = is_moving ? "[garbage, or moved while it was read]" : "[garbage that awaits the collector]";
  const PathId root = paths.root(RootClass::kUnknown, name, true);
  for (std::uint32_t block = 0; block < count; ++block) {
    if (!is_leaked[block] && blocks.trait_of(block).lead_steps != 0) graph.mark(block, root);
  }
  graph.spread();
}

void mark_slight_losses(const PythonBlocks& blocks, Graph& graph, Paths& paths) {
  constexpr std::uint64_t kSlightBytes = 2 << 20;
  if (graph.unmarked_count() == 0) return;
  // All that hangs from an object goes with it.
  std::vector<bool> is_pythons(graph.index().count());
  std::vector<std::uint32_t> open;
  const auto take = [&](std::uint32_t block) {
    if (!graph.is_marked(block) && !is_pythons[block]) open.push_back(block);
    is_pythons[block] = true;
  };
  for (std::uint32_t block = 0; block < is_pythons.size(); ++block) {
    if (blocks.is_pythons(block)) take(block);
    while (!open.empty()) {
      const std::uint32_t next = open.back();
      open.pop_back();
      graph.for_each_target(next, take);
    }
  }
  std::uint64_t bytes = 0;
  graph.index().for_each_block([&](std::uint32_t block, std::uint64_t /*address*/, std::uint64_t size) {
    if (is_pythons[block] && !graph.is_marked(block)) bytes += size;
  });
  if (bytes >= kSlightBytes) return;
  graph.mark_rest([&](std::uint32_t block) { return is_pythons[block]; },
                  paths.root(RootClass::kLost, "[a few lost Python objects]", true));
}

}  // namespace livebytes
