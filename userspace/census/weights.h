// Measures how much hangs from each block, before any path is given. Each counts under the first that leads to it.
#pragma once

#include "census/graph.h"

namespace livebytes {

class Weights {
 public:
  explicit Weights(const Graph& graph);

  // Before the block is added up: for memory of the block's that is no block.
  void add_bytes(std::uint32_t block, std::uint64_t bytes);
  // Breadth first from these, over the blocks that no earlier call has claimed.
  void claim(std::span<const std::uint32_t> sources);
  // Claims these, but goes on from them only when they are given to `claim`.
  void reserve(std::span<const std::uint32_t> sources);
  // Goes on from a claimed block by one of its weak pointers.
  void claim_below(std::uint32_t parent, std::uint32_t block);
  // Ends a series of these calls.
  void add_up();

  [[nodiscard]] bool is_claimed(std::uint32_t block) const { return nodes_[block].parent != BlockIndex::kNone; }
  [[nodiscard]] std::uint64_t bytes_under(std::uint32_t block) const {
    return is_claimed(block) ? nodes_[block].words * kWordBytes : 0;
  }
  // Whether it, or a block not far below it, points to one that is newer than the index.
  [[nodiscard]] bool is_changing(std::uint32_t block) const { return nearness_to_change_[block] != 0; }

 private:
  static constexpr std::uint32_t kReserved = BlockIndex::kNone - 1;

  struct Node {
    std::uint32_t parent = BlockIndex::kNone;
    std::uint32_t words = 0;  // it stops at its largest value
  };

  void take(std::uint32_t block, std::uint32_t parent);
  void spread(bool is_from_variables);

  const Graph& graph_;
  std::vector<std::uint32_t> order_;  // of the present series
  std::size_t spread_from_ = 0;
  std::vector<Node> nodes_;
  std::vector<std::uint8_t> nearness_to_change_;
  std::vector<bool> is_claimed_weakly_;
};

}  // namespace livebytes
