#include "census/root_marker.h"

#include <unordered_set>

namespace livebytes {
namespace {

constexpr std::size_t kMostReadAgain = 2048;

}  // namespace

void RootMarker::hold(std::uint64_t word, PathId root) {
  const BlockIndex::Hit hit = graph_.index().find(address_in(word));
  if (hit.block == BlockIndex::kNone) return late_.push_back({word, root});
  if (!hit.is_near_start || word >= kAddressLimit) return offer_weakly(word, root);
  graph_.mark(hit.block, root);
  if (earlier_ && near_roots_.size() < kMostReadAgain / 2) near_roots_.push_back(word);
}

void RootMarker::offer_weakly(std::uint64_t word, PathId root) {
  const std::uint32_t block = graph_.index().find(address_in(word)).block;
  if (block == BlockIndex::kNone || graph_.is_marked(block) || is_weakly_held_[block]) return;
  is_weakly_held_[block] = true;
  weak_.emplace_back(block, root);
}

// The head of a queue that was read early may have been freed before it was read itself, which cuts off the rest.
// Its successor of this moment was read whole.
void RootMarker::read_again_near_roots() {
  constexpr std::size_t kMostWords = 64;
  const BlockIndex& index = graph_.index();
  std::unordered_set<std::uint32_t> seen;
  for (std::size_t next = 0; next < near_roots_.size() && has_unmarked(); ++next) {
    const std::uint64_t start = round_down(near_roots_[next], kWordBytes);
    const std::uint32_t block = index.find(start).block;
    std::vector<std::uint64_t> words;
    while (words.size() <= kMostWords && index.find(address_in(start + words.size() * kWordBytes)).block == block)
      words.emplace_back();
    // The links and entries of a container come and go, and would lead to whatever had their addresses before.
    if (words.size() > kMostWords || graph_.points_to_own_kind(block) || !memory_.read(start, words)) continue;
    for (const std::uint64_t word : words) {
      const BlockIndex::Hit hit = index.find(address_in(word));
      if (!hit.is_near_start || word >= kAddressLimit) continue;
      graph_.mark(hit.block, graph_.path_of(block));
      if (near_roots_.size() < kMostReadAgain && seen.insert(hit.block).second) near_roots_.push_back(word);
    }
  }
  near_roots_.clear();
}

void RootMarker::spread(RootClass root_class) {
  if (earlier_) read_again_near_roots();
  graph_.spread();
  if (!earlier_) return;
  // The newest block of a list that grows at its head is never in the index of the same pass. It is in the next.
  for (const LatePointer& pointer : *earlier_) {
    const BlockIndex::Hit hit = graph_.index().find(pointer.address);
    if (hit.is_near_start && paths_.class_of(pointer.holder) == root_class) graph_.mark(hit.block, pointer.holder);
  }
  graph_.spread();
}

void RootMarker::spread_weakly() {
  for (const auto& [block, root] : std::exchange(weak_, {})) graph_.mark(block, root);
  graph_.trust_weak_pointers();
  for (const LatePointer& pointer : earlier_ ? std::exchange(*earlier_, {}) : std::vector<LatePointer>()) {
    const std::uint32_t block = graph_.index().find(pointer.address).block;
    if (block != BlockIndex::kNone) graph_.mark(block, pointer.holder);
  }
  graph_.spread();
}

std::vector<LatePointer> RootMarker::take_late_pointers() {
  if (earlier_) graph_.add_late_pointers(late_);
  return std::move(late_);
}

}  // namespace livebytes
