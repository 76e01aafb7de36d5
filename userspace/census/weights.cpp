#include "census/weights.h"

#include "census/huge_pages.h"

namespace livebytes {

Weights::Weights(const Graph& graph)
    : graph_(graph), nearness_to_change_(graph.index().count()), is_claimed_weakly_(graph.index().count()) {
  constexpr std::uint8_t kFurthestChange = 10;
  reserve_in_huge_pages(nodes_, graph.index().count());
  graph.index().for_each_block([&](std::uint32_t /*block*/, std::uint64_t /*address*/, std::uint64_t size) {
    nodes_.push_back({.words = static_cast<std::uint32_t>(std::min<std::uint64_t>(size / kWordBytes, UINT32_MAX))});
  });
  graph.for_each_with_late_pointer([&](std::uint32_t block) { nearness_to_change_[block] = kFurthestChange; });
}

void Weights::add_bytes(std::uint32_t block, std::uint64_t bytes) {
  nodes_[block].words = std::min<std::uint64_t>(nodes_[block].words + bytes / kWordBytes, UINT32_MAX);
}

void Weights::take(std::uint32_t block, std::uint32_t parent) {
  if (is_claimed(block)) return;
  nodes_[block].parent = parent;
  order_.push_back(block);
}

void Weights::spread(bool is_from_variables) {
  while (spread_from_ < order_.size()) {
    const std::uint32_t block = order_[spread_from_++];
    graph_.for_each_sure_target(block, [&](std::uint32_t target) {
      // A suspended frame is weighed after the weak pointers, but will be marked before them.
      if (is_from_variables && is_claimed_weakly_[target]) {
        is_claimed_weakly_[target] = false;
        add_bytes(block, bytes_under(target));
      }
      take(target, block);
    });
  }
}

void Weights::claim(std::span<const std::uint32_t> sources) {
  for (const std::uint32_t block : sources) {
    if (nodes_[block].parent == kReserved) nodes_[block].parent = BlockIndex::kNone;
    take(block, block);
  }
  spread(true);
}

void Weights::reserve(std::span<const std::uint32_t> sources) {
  for (const std::uint32_t block : sources) {
    if (!is_claimed(block)) nodes_[block].parent = kReserved;
  }
}

void Weights::claim_below(std::uint32_t parent, std::uint32_t block) {
  if (is_claimed(block)) return;
  is_claimed_weakly_[block] = true;
  take(block, parent);
  spread(false);
}

void Weights::add_up() {
  for (; !order_.empty(); order_.pop_back()) {
    const Node& node = nodes_[order_.back()];
    if (node.parent == order_.back()) continue;
    std::uint32_t& words = nodes_[node.parent].words;
    words += std::min(node.words, UINT32_MAX - words);
    std::uint8_t& nearness = nearness_to_change_[node.parent];
    nearness = std::max<int>(nearness, nearness_to_change_[order_.back()] - 1);
  }
  spread_from_ = 0;
}

}  // namespace livebytes
