// A pass over a moving process can cut a list, and the piece then falls to any stale pointer into it. That is another
// one each time, whereas a true holder comes again in the next pass.
#pragma once

#include <numeric>
#include <utility>

#include "census/paths.h"

namespace livebytes {

class HolderHistory {
 public:
  // `blocks` has the number that a pass has put on each path.
  void add_pass(std::vector<std::uint32_t> blocks) {
    blocks.resize(std::max(blocks.size(), last_.size()));
    earlier_ = std::exchange(before_, std::exchange(last_, std::move(blocks)));
    before_.resize(last_.size());
    ++passes_;
  }

  // Whether the last pass put far more there than the one before did.
  [[nodiscard]] bool is_sudden(PathId path) const {
    return passes_ > 1 && path < last_.size() && last_[path] > 2ULL * before_[path] + kFewBlocks;
  }

  // For passes that are seconds apart, between which a leak can double: whether each path has suddenly got blocks that
  // another holder had.
  [[nodiscard]] std::vector<bool> find_takers(const Paths& paths) const {
    const auto by_root = [&](const std::vector<std::uint32_t>& blocks) {
      std::vector<std::int64_t> sums(last_.size());
      for (PathId path = 0; path < blocks.size(); ++path) sums[paths.root_of(path)] += blocks[path];
      return sums;
    };
    const auto last = by_root(last_), before = by_root(before_), earlier = by_root(earlier_);
    std::int64_t losses = 0;
    for (PathId root = 0; root < last.size(); ++root) losses += std::max<std::int64_t>(before[root] - last[root], 0);
    std::vector<bool> takes(paths.count());
    for (PathId path = 0; path < last_.size(); ++path) {
      const PathId root = paths.root_of(path);
      // A holder that gets back what the pass before gave to another takes nothing.
      const std::int64_t had = std::max(before[root], earlier[root]);
      takes[path] = is_sudden(path) && last[root] > 2 * had + kFewBlocks && 2 * losses > last[root] - had;
    }
    return takes;
  }

  [[nodiscard]] bool wants_another_pass() const {
    std::uint64_t sudden = 0;
    for (PathId path = 0; path < last_.size(); ++path) sudden += is_sudden(path) ? last_[path] : 0;
    // The holder of a list that grows at its head is first seen in the second pass.
    if (passes_ == 2) return sudden != 0;
    return passes_ < kMostPasses && sudden * kOneIn > std::accumulate(last_.begin(), last_.end(), 0ULL);
  }

 private:
  static constexpr std::uint32_t kFewBlocks = 256;
  // More than this share of the blocks is worth further passes.
  static constexpr std::uint64_t kOneIn = 20;
  static constexpr int kMostPasses = 6;

  std::vector<std::uint32_t> last_, before_, earlier_;
  int passes_ = 0;
};

}  // namespace livebytes
