#include "census/python_roots.h"

#include <algorithm>

namespace livebytes {
namespace {

constexpr std::uint64_t kLeastNamedBytes = 32 << 10;
// The paths under libraries' many small holders would crowd out those that matter.
constexpr std::uint64_t kLeastWithPaths = 1 << 20;

}  // namespace

PythonRoots::PythonRoots(PythonBlocks& blocks, Memory& memory, Graph& graph, Kinds& kinds, RootMarker& marker,
                         Paths& paths)
    : blocks_(blocks),
      graph_(graph),
      marker_(marker),
      paths_(paths),
      weights_(graph),
      chain_finder_(memory, graph, kinds, blocks, weights_),
      is_name_in_code_(graph.index().count()),
      names_(blocks.process().objects, blocks.frames(),
             {[this](std::uint64_t object, bool is_users) { return holds_much(object, is_users); },
              // The interpreter's own names are not on the heap.
              [this](std::uint64_t text) {
                const BlockIndex::Hit hit = graph_.index().find(address_in(text));
                return hit.block == BlockIndex::kNone ? !hit.is_in_heap : is_name_in_code_[hit.block];
              }}),
      slots_(blocks.take_slots()),
      bridges_(weaken_bridges(blocks, graph)),
      unweighed_(bridges_) {
  for (const std::uint32_t tuple : blocks.name_tuples())
    graph.for_each_sure_target(tuple, [&](std::uint32_t name) { is_name_in_code_[name] = true; });
}

std::uint32_t PythonRoots::block_of(std::uint64_t address) const {
  const BlockIndex::Hit hit = graph_.index().find(address_in(address));
  return hit.is_near_start ? hit.block : BlockIndex::kNone;
}

std::vector<std::uint32_t> PythonRoots::blocks_of(std::span<const std::uint64_t> objects) const {
  std::vector<std::uint32_t> blocks;
  for (const std::uint64_t object : objects) {
    if (const std::uint32_t block = block_of(object); block != BlockIndex::kNone) blocks.push_back(block);
  }
  return blocks;
}

std::vector<std::uint32_t> PythonRoots::globals_of(std::span<const ModuleObject> modules, bool is_users) const {
  std::vector<std::uint64_t> values;
  for (const ModuleObject& module : modules) {
    if (module.is_users == is_users) std::ranges::transform(module.globals, std::back_inserter(values), &Entry::value);
  }
  return blocks_of(values);
}

// In the order of `mark_from_variables`.
void PythonRoots::weigh(std::span<const ModuleObject> modules, std::span<const FrameSlots> frames) {
  for (const ModuleObject& module : modules) weights_.reserve(blocks_of(module.parts));
  weights_.reserve(globals_of(modules, false));
  for (const bool is_users : {true, false}) {
    std::vector<std::uint32_t> globals = globals_of(modules, is_users);
    if (is_users) std::erase_if(globals, [&](std::uint32_t block) { return weights_.is_claimed(block); });
    weights_.claim(globals);
    for (const FrameSlots& frame : frames) {
      if (frame.is_users != is_users) continue;
      std::vector<std::uint32_t> locals = blocks_of(frame.values);
      std::erase_if(locals, [&](std::uint32_t block) { return weights_.is_claimed(block); });
      weights_.claim(locals);
    }
  }
  weigh_over_bridges();
}

void PythonRoots::weigh_over_bridges() {
  for (const bool to_objects : {false, true}) {
    std::erase_if(to_objects ? unweighed_.to_objects : unweighed_.to_far_blocks, [&](std::uint32_t bridge) {
      if (!weights_.is_claimed(bridge)) return false;
      graph_.for_each_target(bridge, [&](std::uint32_t target) {
        if (is_object(target) == to_objects) weights_.claim_below(bridge, target);
      });
      return true;
    });
  }
  weights_.add_up();
}

void PythonRoots::look_for_chain(std::uint64_t object) {
  const BlockIndex::Hit hit = graph_.index().find(address_in(object));
  if (hit.is_in_heap && !chains_.contains(object) &&
      (hit.block == BlockIndex::kNone || !paths_.is_code(graph_.kind_of(hit.block))))
    chains_[object] = chain_finder_.behind(object);
}

bool PythonRoots::holds_much(std::uint64_t object, bool is_users) {
  const std::uint32_t block = block_of(object);
  const bool is_known = block != BlockIndex::kNone;
  if (is_known && graph_.is_marked(block)) return false;
  // Libraries have too many variables for each to be read again.
  if (is_users) look_for_chain(object);
  const auto chain = chains_.find(object);
  return (is_known && weights_.bytes_under(block) >= kLeastNamedBytes) ||
         (chain != chains_.end() && !chain->second.links.empty());
}

PathId PythonRoots::root_for(const Holder& holder, RootClass root_class) {
  const std::uint32_t block = block_of(holder.object);
  const bool is_minor = !holder.is_users && block != BlockIndex::kNone && weights_.bytes_under(block) < kLeastWithPaths;
  return paths_.root(root_class, holder.name, is_minor);
}

void PythonRoots::mark(std::span<const Holder> holders, RootClass root_class, bool is_users) {
  for (const Holder& holder : holders) {
    const std::uint32_t block = block_of(holder.object);
    if (holder.is_users == is_users && block != BlockIndex::kNone) graph_.mark(block, root_for(holder, root_class));
  }
}

void PythonRoots::mark_chains(std::span<const Holder> holders, RootClass root_class) {
  std::vector<std::pair<const Holder*, const Chain*>> found;
  // Links lead from an instance wherever they do from its attribute, whose name comes later.
  for (auto holder = holders.rbegin(); holder != holders.rend(); ++holder) {
    if (const auto chain = chains_.find(holder->object); chain != chains_.end() && !chain->second.links.empty())
      found.emplace_back(&*holder, &chain->second);
  }
  std::ranges::stable_sort(found, std::greater(), [](const auto& each) { return each.second->rank(); });
  for (const auto& [holder, chain] : found) {
    const PathId path = paths_.below(root_for(*holder, root_class), chain->head);
    const std::deque<std::uint32_t> others = graph_.take_waiting();
    for (const std::uint32_t link : chain->links) graph_.mark(link, path);
    if (!is_object(chain->links.front())) std::ranges::copy(graph_.take_waiting(), std::back_inserter(chain_links_));
    graph_.add_waiting(others);
  }
}

void PythonRoots::mark_from_frame(const FrameSlots& frame) {
  std::vector<Holder> holders;
  for (std::size_t slot = 0; slot < frame.values.size(); ++slot) {
    const std::uint64_t value = frame.values[slot];
    const std::string name = holds_much(value, frame.is_users) ? blocks_.frames().name_of(frame.code, slot) : "";
    if (!name.empty()) std::ranges::move(names_.name_local({value, name, frame.is_users}), std::back_inserter(holders));
  }
  mark(holders, RootClass::kThread, frame.is_users);
  mark_chains(holders, RootClass::kThread);
  const PathId rest = paths_.root(RootClass::kThread, "[small local variables]", true);
  for (const std::uint32_t block : blocks_of(frame.values)) graph_.mark(block, rest);
  // An inner frame often has a part of what an outer one holds.
  marker_.spread_on();
}

void PythonRoots::mark_round(std::span<const PythonBlocks::Slot> slots) {
  struct Variable {
    const PythonBlocks::Slot* first = nullptr;
    std::uint64_t bytes = 0;
    std::optional<PathId> root;
  };
  std::vector<std::uint32_t> values;
  for (const PythonBlocks::Slot& slot : slots) values.push_back(graph_.index().block_at(slot.value));
  weights_.claim(values);
  weigh_over_bridges();
  std::map<std::pair<std::uint64_t, std::uint32_t>, Variable> variables;
  for (std::size_t index = 0; index < slots.size(); ++index) {
    if (graph_.is_marked(values[index])) continue;
    const PythonBlocks::Slot& slot = slots[index];
    variables.try_emplace({slot.code, slot.number}, Variable{&slot}).first->second.bytes +=
        weights_.bytes_under(values[index]);
  }
  // Of many frames that run one function, only the first is looked into.
  std::vector<Holder> holders;
  for (auto& [key, variable] : variables) {
    const PythonBlocks::Slot& slot = *variable.first;
    const bool is_users = blocks_.frames().is_users(slot.code);
    if (!holds_much(slot.value, is_users) && variable.bytes < kLeastNamedBytes) continue;
    const std::string name = blocks_.frames().name_of(slot.code, slot.number);
    if (name.empty()) continue;
    variable.root = paths_.root(RootClass::kThread, name);
    std::ranges::move(names_.name_local({slot.value, name}), std::back_inserter(holders));
  }
  mark(holders, RootClass::kThread, true);
  mark_chains(holders, RootClass::kThread);
  for (std::size_t index = 0; index < slots.size(); ++index) {
    const PythonBlocks::Slot& slot = slots[index];
    if (graph_.is_marked(values[index])) continue;
    graph_.mark(values[index], variables.at({slot.code, slot.number}).root.value_or(graph_.path_of(slot.frame)),
                {slot.frame});
  }
  marker_.spread_on();
}

bool PythonRoots::mark_from_suspended_frames() {
  const auto ready = std::stable_partition(
      slots_.begin(), slots_.end(), [&](const PythonBlocks::Slot& slot) { return !graph_.is_marked(slot.frame); });
  if (ready == slots_.end()) return false;
  mark_round({ready, slots_.end()});
  slots_.erase(ready, slots_.end());
  return true;
}

bool PythonRoots::cross(std::vector<std::uint32_t>& bridges, bool to_objects) {
  const auto crossed = std::erase_if(bridges, [&](std::uint32_t bridge) {
    if (!graph_.is_marked(bridge)) return false;
    graph_.for_each_target(bridge, [&](std::uint32_t target) {
      if (is_object(target) == to_objects) graph_.mark(target, graph_.path_of(bridge), {bridge});
    });
    return true;
  });
  marker_.spread_on();
  return crossed != 0;
}

void PythonRoots::mark_in_rounds(bool over_far_bridges) {
  // Each coroutine that awaits another takes one. What is deeper still is reached by weak pointers.
  constexpr int kMostRounds = 64;
  for (int round = 0; round < kMostRounds; ++round) {
    if (!mark_from_suspended_frames() && !cross(bridges_.to_objects, true) &&
        !(over_far_bridges && cross(bridges_.to_far_blocks, false)))
      return;
  }
}

void PythonRoots::mark_further() {
  graph_.add_waiting(std::exchange(chain_links_, {}));
  mark_in_rounds(true);
  graph_.add_waiting(std::exchange(chain_links_, {}));
  marker_.spread_on();
}

void PythonRoots::mark_from_variables(const ArrowColumns& columns) {
  for (const auto& [block, bytes] : columns) weights_.add_bytes(block, bytes);
  std::vector<ModuleObject> modules = read_modules(blocks_.process().objects, blocks_.modules());
  weigh(modules, blocks_.frames().running(blocks_.process().runtime));
  // That took a while, so the user's variables may have new values.
  const std::vector<FrameSlots> frames = blocks_.frames().running(blocks_.process().runtime);
  for (const FrameSlots& frame : frames) {
    if (frame.is_users) std::ranges::for_each(frame.values, [&](std::uint64_t value) { look_for_chain(value); });
  }
  for (ModuleObject& module : modules) {
    if (!module.is_users) continue;
    module.globals = entries_of(blocks_.process().objects, module.parts.at(1));
    for (const Entry& global : module.globals) look_for_chain(global.value);
  }
  const std::vector<Holder> holders = names_.name_globals(modules);
  const PathId rest = paths_.root(RootClass::kGlobal, "[Python's code and small globals]", true);
  const auto mark_globals = [&](bool is_users) {
    for (const std::uint32_t block : globals_of(modules, is_users)) graph_.mark(block, rest);
  };
  const auto mark_frames = [&](bool is_users) {
    marker_.spread_on();
    for (const FrameSlots& frame : frames) {
      if (frame.is_users == is_users) mark_from_frame(frame);
    }
  };
  // The user's variables go first, but stop at every module and at the libraries' globals.
  for (const ModuleObject& module : modules) {
    PathId above = rest;
    for (const std::uint32_t block : blocks_of(module.parts)) {
      graph_.mark(block, above);
      if (graph_.is_marked(block)) above = graph_.path_of(block);
    }
  }
  mark(holders, RootClass::kGlobal, false);
  std::deque<std::uint32_t> libraries = graph_.take_waiting();
  mark(holders, RootClass::kGlobal, true);
  const std::deque<std::uint32_t> users = graph_.take_waiting();
  mark_globals(false);
  std::ranges::copy(graph_.take_waiting(), std::back_inserter(libraries));
  graph_.add_waiting(users);
  mark_globals(true);
  mark_chains(holders, RootClass::kGlobal);
  mark_frames(true);
  graph_.add_waiting(libraries);
  mark_frames(false);
  mark_in_rounds(false);
}

}  // namespace livebytes
