#include "census/root_marker.h"

#include <unordered_set>

namespace livebytes {
namespace {

constexpr std::size_t kMostReadAgain = 2048;

}  // namespace

RootMarker::RootMarker(Memory& memory, const RangeSet& pools, Graph& graph, Kinds& kinds, Paths& paths,
                       std::optional<std::vector<LatePointer>> earlier)
    : memory_(memory), pools_(pools), graph_(graph), paths_(paths), earlier_(std::move(earlier)) {
  if (earlier_) graph.check_steps_with(&checker_.emplace(memory, graph.index(), kinds, paths));
}

void RootMarker::hold(std::uint64_t place, std::uint64_t word, PathId root) {
  const BlockIndex::Hit hit = graph_.index().find(address_in(word));
  if (hit.block == BlockIndex::kNone) return late_.push_back({word, place, root});
  if (!hit.is_near_start || word >= kAddressLimit) return offer_weakly(word, root);
  graph_.mark(hit.block, root);
  if (earlier_ && near_roots_.size() < kMostReadAgain / 2 && !pools_.contains(word)) near_roots_.push_back(word);
}

void RootMarker::offer_weakly(std::uint64_t word, PathId root) {
  const std::uint32_t block = graph_.index().block_at(word);
  if (block == BlockIndex::kNone || graph_.is_marked(block) || is_weakly_held_[block]) return;
  is_weakly_held_[block] = true;
  weak_.emplace_back(block, root);
}

bool RootMarker::is_in_heap(std::uint64_t word) const {
  // What leads on from a pooled block's start is the collector's list, or a free list.
  return word % kWordBytes == 0 && word < kAddressLimit && graph_.index().find(word).is_in_heap &&
         !pools_.contains(word);
}

// Taken to be the first pointer in it. Zero if there is none.
std::uint64_t RootMarker::read_next_link(std::uint64_t link) {
  if (links_left_ == 0) return 0;
  --links_left_;
  for (const std::uint64_t word : memory_.read<3>(link).value_or(std::array<std::uint64_t, 3>())) {
    if (is_in_heap(word)) return word;
  }
  return 0;
}

// The newest links of a list that grows at its head came after their addresses were read, so they lead nowhere, or into
// another list. This follows them as they are now, to where the pass has seen the list whole. Unset if that is the
// head.
std::optional<std::uint32_t> RootMarker::first_old_link(std::uint64_t head) {
  // Of the links that came during the pass, about half were read too early.
  constexpr std::size_t kWholeAfter = 64;
  if (!is_in_heap(head)) return std::nullopt;
  const std::uint64_t second = read_next_link(head);
  std::unordered_set<std::uint64_t> seen;
  std::size_t unchanged = 0;
  for (std::uint64_t link = head, next = second; next != 0 && seen.insert(link).second;) {
    const BlockIndex::Hit hit = graph_.index().find(link);
    unchanged = hit.is_near_start && graph_.points_to(hit.block, graph_.index().find(next).block) ? unchanged + 1 : 0;
    if (unchanged == kWholeAfter) {
      // If the head has gone meanwhile, the way may have led through freed blocks.
      const bool is_sure =
          seen.size() > unchanged && graph_.points_to_own_kind(hit.block) && read_next_link(head) == second;
      return is_sure ? std::optional(hit.block) : std::nullopt;
    }
    link = std::exchange(next, read_next_link(next));
  }
  return std::nullopt;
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
    if (!graph_.is_marked(block) || words.size() > kMostWords || !memory_.read(start, words)) continue;
    // The links and entries of a container come and go, and would lead to whatever had their addresses before.
    const bool is_link = graph_.points_to_own_kind(block);
    for (const std::uint64_t word : words) {
      if (const auto link = first_old_link(word)) {
        graph_.mark(*link, graph_.path_of(block));
        continue;
      }
      const BlockIndex::Hit hit = index.find(address_in(word));
      if (is_link || !hit.is_near_start || word >= kAddressLimit || pools_.contains(word)) continue;
      graph_.mark(hit.block, graph_.path_of(block), {block});
      if (near_roots_.size() < kMostReadAgain && seen.insert(hit.block).second) near_roots_.push_back(word);
    }
  }
  near_roots_.clear();
}

void RootMarker::spread_on() {
  for (graph_.spread(); checker_; graph_.spread()) {
    const std::vector<StepChecker::Step> steps = checker_->take_vindicated();
    if (steps.empty()) return;
    for (const auto& [block, holder] : steps) graph_.mark(block, holder);
  }
}

void RootMarker::spread(RootClass root_class) {
  if (earlier_) read_again_near_roots();
  spread_on();
  if (!earlier_) return;
  // The newest block of a list that grows at its head is never in the index of the same pass. It is in the next.
  for (const LatePointer& pointer : *earlier_) {
    const BlockIndex::Hit hit = graph_.index().find(pointer.address);
    if (hit.is_near_start && pointer.place != 0 && paths_.class_of(pointer.holder) == root_class)
      graph_.mark(hit.block, pointer.holder, {.place = pointer.place});
  }
  spread_on();
}

void RootMarker::spread_weakly() {
  for (const auto& [block, root] : std::exchange(weak_, {})) graph_.mark(block, root);
  graph_.trust_weak_pointers();
  spread_on();
}

void RootMarker::end_checks() {
  if (!checker_ || !earlier_) return;
  graph_.check_steps_with(nullptr);
  const PathId root = paths_.unsteady_root();
  for (const LatePointer& pointer : *earlier_) {
    const std::uint32_t block = graph_.index().find(pointer.address).block;
    if (block != BlockIndex::kNone) graph_.mark(block, root);
  }
  for (std::uint32_t block = 0; block < graph_.index().count(); ++block) {
    if (checker_->is_put_off(block)) graph_.mark(block, root);
  }
  graph_.spread();
  checker_.reset();
}

std::vector<LatePointer> RootMarker::take_late_pointers() {
  if (earlier_) graph_.add_late_pointers(late_);
  return std::move(late_);
}

}  // namespace livebytes
