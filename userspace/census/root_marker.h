// Takes the pointers that roots hold into the graph, and makes up for the links that move while a process runs.
#pragma once

#include "census/graph.h"

namespace livebytes {

class RootMarker {
 public:
  // `earlier` has the last pass's late pointers. It is unset if the process stands still.
  RootMarker(Memory& memory, const RangeSet& pools, Graph& graph, Kinds& kinds, Paths& paths,
             std::optional<std::vector<LatePointer>> earlier);
  RootMarker(const RootMarker&) = delete;
  RootMarker& operator=(const RootMarker&) = delete;
  ~RootMarker() { graph_.check_steps_with(nullptr); }

  [[nodiscard]] bool has_unmarked() const { return graph_.unmarked_count() != 0; }

  // Whether the word at `place` may hold something new. Only then is its holder worth naming, for `hold`.
  [[nodiscard]] bool is_wanted(std::uint64_t place, std::uint64_t word) const {
    if (word < kPageBytes) return false;
    const BlockIndex::Hit hit = graph_.index().find(address_in(word));
    if (!hit.is_in_heap) return false;
    const bool is_new = hit.block == BlockIndex::kNone ? takes_late(word) : !graph_.is_marked(hit.block);
    // Blocks that a trace has listed lie in memory that no finder has claimed.
    return is_new && graph_.index().find(place).block == BlockIndex::kNone;
  }
  void hold(std::uint64_t place, std::uint64_t word, PathId root);
  void offer(std::uint64_t word, PathId root) {
    if (is_wanted(0, word)) hold(0, word, root);
  }
  void offer_weakly(std::uint64_t word, PathId root);

  // From what roots of this class have offered.
  void spread(RootClass root_class);
  // From blocks that were marked in the graph itself.
  void spread_on();
  // Pointers into the middle of blocks are often stale or no pointers at all, so they come last.
  void spread_weakly();
  // What only a step that failed its check leads to is reachable, but has no known holder.
  void end_checks();

  std::vector<LatePointer> take_late_pointers();

 private:
  static constexpr std::size_t kMostLate = 1 << 16;

  [[nodiscard]] bool takes_late(std::uint64_t word) const {
    return earlier_ && word % kWordBytes == 0 && word < kAddressLimit && late_.size() < kMostLate;
  }
  [[nodiscard]] bool is_in_heap(std::uint64_t word) const;
  std::uint64_t read_next_link(std::uint64_t link);
  std::optional<std::uint32_t> first_old_link(std::uint64_t head);
  void read_again_near_roots();

  Memory& memory_;
  const RangeSet& pools_;  // pymalloc's
  Graph& graph_;
  Paths& paths_;
  std::optional<std::vector<LatePointer>> earlier_;
  std::optional<StepChecker> checker_;
  std::vector<LatePointer> late_;
  std::vector<std::pair<std::uint32_t, PathId>> weak_;
  std::vector<bool> is_weakly_held_ = std::vector<bool>(graph_.index().count());
  std::vector<std::uint64_t> near_roots_;
  std::size_t links_left_ = 1 << 15;  // to be read afresh
};

}  // namespace livebytes
