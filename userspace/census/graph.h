// Which block points to which, and the path that each has been given.
#pragma once

#include <deque>

#include "census/python_blocks.h"
#include "census/step_checker.h"

namespace livebytes {

// A pointer to where there was no block when the index was made, with the path of its holder.
struct LatePointer {
  std::uint64_t address = 0;
  std::uint64_t place = 0;  // zero for a register
  PathId holder = 0;
};

class Graph {
 public:
  // Reads every block. Unset if it would take more than `most_bytes`. The index and the paths must outlive it.
  // `python` may be null.
  static std::optional<Graph> read(Memory& memory, const BlockIndex& index, Kinds& kinds, Paths& paths,
                                   PythonBlocks* python, std::uint64_t most_bytes);

  [[nodiscard]] const BlockIndex& index() const { return *index_; }
  [[nodiscard]] std::uint64_t bytes() const { return nodes_.size() * sizeof(Node) + edges_.size() * sizeof(edges_[0]); }
  [[nodiscard]] std::uint32_t unmarked_count() const { return unmarked_; }
  [[nodiscard]] const std::vector<std::uint32_t>& blocks_by_path() const { return blocks_by_path_; }
  [[nodiscard]] bool is_marked(std::uint32_t block) const { return (nodes_[block].label & kMarked) != 0; }
  [[nodiscard]] bool points_to(std::uint32_t block, std::uint32_t target) const;
  [[nodiscard]] std::size_t count_targets(std::uint32_t block) const { return edges_of(block).size(); }
  [[nodiscard]] bool points_to_own_kind(std::uint32_t block) const;
  [[nodiscard]] KindId kind_of(std::uint32_t block) const {
    return is_marked(block) ? paths_->last_kind(path_of(block)) : nodes_[block].label;
  }
  // Only of a marked block.
  [[nodiscard]] PathId path_of(std::uint32_t block) const { return nodes_[block].label & ~kMarked; }
  void for_each_target(std::uint32_t block, auto&& visit) const {
    for (const std::uint32_t edge : edges_of(block)) visit(edge & ~kWeak);
  }
  void for_each_sure_target(std::uint32_t block, auto&& visit) const {
    for (const std::uint32_t edge : edges_of(block)) {
      if (!(edge & kWeak)) visit(edge);
    }
  }
  void for_each_with_late_pointer(auto&& visit) const {
    for (const Dangling& pointer : dangling_) visit(pointer.from);
  }

  // Null if the process stood still.
  void check_steps_with(StepChecker* checker) { checker_ = checker; }
  // Puts a block below `holder`, unless it is marked or the step fails its check. `spread` goes on from it.
  void mark(std::uint32_t block, PathId holder, Origin origin = {}) {
    if (is_marked(block)) return;
    const KindId kind = nodes_[block].label;
    const PathId path = paths_->below(holder, kind);
    if (std::max(path, holder) >= blocks_by_path_.size()) blocks_by_path_.resize(paths_->count());
    if (checker_ && !checker_->trusts(path) &&
        !checker_->check({block, holder}, path, {kind, edges_of(block).size(), blocks_by_path_[holder]}, origin))
      return;
    ++blocks_by_path_[path];
    nodes_[block].label = kMarked | path;
    --unmarked_;
    (path == holder ? links_ : queue_).push_back(block);
  }
  // The blocks that `spread` would go on from, so that they can be put off.
  std::deque<std::uint32_t> take_waiting() { return std::exchange(queue_, {}); }
  void add_waiting(const std::deque<std::uint32_t>& blocks) {
    queue_.insert(queue_.end(), blocks.begin(), blocks.end());
  }
  // Makes a block's pointers weak ones, or drops them.
  void distrust(std::uint32_t block, bool entirely);
  // Makes those weak whose targets `picks` takes. Returns whether any was not weak before.
  bool distrust_where(std::uint32_t block, auto&& picks) {
    bool found = false;
    for (std::uint32_t edge = nodes_[block].first_edge; edge < nodes_[block + 1].first_edge; ++edge) {
      if (edges_[edge] & kWeak || !picks(edges_[edge])) continue;
      edges_[edge] |= kWeak;
      found = true;
    }
    return found;
  }
  // Breadth first, and until `trust_weak_pointers` only by pointers to the starts of blocks.
  void spread();
  void trust_weak_pointers();
  // Marks those of the unmarked blocks that `picks` takes, starting from those that no other of them points to.
  void mark_rest(const std::function<bool(std::uint32_t)>& picks, PathId root);

  // Those of the marked blocks.
  void add_late_pointers(std::vector<LatePointer>& pointers) const;

 private:
  static constexpr std::uint32_t kMarked = 1U << 31, kWeak = 1U << 31;

  struct Node {
    std::uint32_t first_edge = 0;
    std::uint32_t label = 0;  // its kind, or its path and kMarked
  };
  struct Target {
    std::uint32_t block = 0;
    std::uint32_t from = 0;
    PathId holder = 0;
  };
  struct Dangling {
    std::uint64_t address = 0;
    std::uint64_t place = 0;
    std::uint32_t from = 0;
  };

  Graph(const BlockIndex& index, Paths& paths) : index_(&index), paths_(&paths) {}
  // `offset` is that of the words in their block.
  void add_edges(std::uint32_t block, std::uint64_t at, Words words, std::uint64_t offset, const BlockShape& shape);
  void distrust_spare_words(std::span<const PythonBlocks::SpareWords> spare);
  // And empties them.
  void mark_all(std::vector<Target>& targets, bool are_from_links);
  [[nodiscard]] std::span<const std::uint32_t> edges_of(std::uint32_t block) const {
    return std::span(edges_).subspan(nodes_[block].first_edge, nodes_[block + 1].first_edge - nodes_[block].first_edge);
  }

  const BlockIndex* index_;
  Paths* paths_;
  StepChecker* checker_ = nullptr;
  std::vector<Node> nodes_;  // and one more, for the end of the last one's edges
  std::vector<std::uint32_t> edges_;
  // While a Python heap is read: which word of its block each edge came from. It stops at its largest value.
  std::vector<std::uint16_t> edge_words_;
  std::vector<Dangling> dangling_;
  std::vector<std::uint32_t> blocks_by_path_;
  std::deque<std::uint32_t> queue_;
  // Those whose holder is of their own kind. They go first, or one stale pointer into a long list would take its tail.
  std::deque<std::uint32_t> links_;
  // Steps that were taken up together with the head of a list, but whose turn comes after its end.
  std::vector<Target> after_links_;
  // A block's last word is often padding, with a pointer of a former block in it. So where a list forks there, that
  // branch goes last, or it would take the tail of another list.
  std::vector<Target> forks_;
  std::vector<bool> ends_with_pointer_;
  std::uint32_t last_linked_ = BlockIndex::kNone;  // the last block that led to one of its own kind
  std::uint32_t unmarked_ = 0;
  std::uint32_t untrusted_ = kWeak;
};

}  // namespace livebytes
