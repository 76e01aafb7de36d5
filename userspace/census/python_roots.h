// Gives a Python process's blocks to the variables that hold them. Only those that hold much get names.
#pragma once

#include "census/arrow_buffers.h"
#include "census/bridges.h"
#include "census/chains.h"
#include "census/root_marker.h"
#include "python_heap/holder_names.h"

namespace livebytes {

class PythonRoots {
 public:
  // All must outlive it.
  PythonRoots(PythonBlocks& blocks, Memory& memory, Graph& graph, Kinds& kinds, RootMarker& marker, Paths& paths);
  PythonRoots(const PythonRoots&) = delete;
  PythonRoots& operator=(const PythonRoots&) = delete;

  void mark_from_variables(const ArrowColumns& columns);
  // After each class of native roots: over the bridges and through the frames of generators that have been reached.
  void mark_further();

 private:
  [[nodiscard]] std::uint32_t block_of(std::uint64_t address) const;
  [[nodiscard]] bool is_object(std::uint32_t block) const { return blocks_.trait_of(block).type_tag != 0; }
  [[nodiscard]] std::vector<std::uint32_t> blocks_of(std::span<const std::uint64_t> objects) const;
  [[nodiscard]] std::vector<std::uint32_t> globals_of(std::span<const ModuleObject> modules, bool is_users) const;
  void weigh(std::span<const ModuleObject> modules, std::span<const FrameSlots> frames);
  void weigh_over_bridges();
  void look_for_chain(std::uint64_t object);
  bool holds_much(std::uint64_t object, bool is_users);
  PathId root_for(const Holder& holder, RootClass root_class);
  void mark_chains(std::span<const Holder> holders, RootClass root_class);
  void mark_from_frame(const FrameSlots& frame);
  // These two return whether they found anything to go on from.
  bool mark_from_suspended_frames();
  bool cross(std::vector<std::uint32_t>& bridges, bool to_objects);
  void mark(std::span<const Holder> holders, RootClass root_class, bool is_users);
  void mark_in_rounds(bool over_far_bridges);
  void mark_round(std::span<const PythonBlocks::Slot> slots);

  PythonBlocks& blocks_;
  Graph& graph_;
  RootMarker& marker_;
  Paths& paths_;
  Weights weights_;
  ChainFinder chain_finder_;
  std::unordered_map<std::uint64_t, Chain> chains_;  // by object
  std::vector<bool> is_name_in_code_;
  HolderNames names_;
  std::vector<PythonBlocks::Slot> slots_;
  Bridges bridges_, unweighed_;
  std::deque<std::uint32_t> chain_links_;  // that wait for the native globals
};

}  // namespace livebytes
