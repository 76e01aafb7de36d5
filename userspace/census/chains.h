// Finds the chain that a variable holds by its newest link, as `total = total + loss` makes one. That link is often
// newer than the index, and a stale pointer into the chain would otherwise take all that is older.
#pragma once

#include "census/weights.h"

namespace livebytes {

struct Chain {
  KindId head = 0;                   // the type of the variable's value
  std::vector<std::uint32_t> links;  // of one type, newest first
  int fresh_links = 0;               // before those
  int steps = 0;                     // from the variable to the first

  // Of the variables that lead into one chain, the one for which this is greatest holds it.
  [[nodiscard]] auto rank() const { return std::tuple(links.size(), fresh_links, -steps); }
};

class ChainFinder {
 public:
  ChainFinder(Memory& memory, const Graph& graph, Kinds& kinds, const PythonBlocks& blocks, const Weights& weights)
      : memory_(memory), graph_(graph), kinds_(kinds), blocks_(blocks), weights_(weights) {}

  // It has no links if there is none.
  Chain behind(std::uint64_t object);

 private:
  [[nodiscard]] std::uint32_t block_at(std::uint64_t word) const { return graph_.index().block_at(word); }
  [[nodiscard]] bool may_have_changed(std::uint32_t block, std::uint32_t target) const;
  [[nodiscard]] bool has_variables(Words object) const;
  std::vector<std::uint64_t> read_afresh(std::uint64_t address);
  std::vector<std::uint32_t> links_from(std::uint32_t first);

  Memory& memory_;
  const Graph& graph_;
  Kinds& kinds_;
  const PythonBlocks& blocks_;
  const Weights& weights_;
  std::int64_t reads_left_ = 16 << 10;
  std::int64_t steps_left_ = 2 << 20;
};

}  // namespace livebytes
