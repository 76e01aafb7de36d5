#include "sources/bpf/follow/thinning.h"

#include <utility>

namespace livebytes {
namespace {

constexpr std::uint32_t kMostSteps = 8;

}  // namespace

void Thinning::note(const Sampling& taken, double earned_ns) {
  for (Tally* tally : {&recent_, &all_}) {
    tally->taken.cost += taken.cost;
    tally->taken.count += taken.count;
    tally->earned_ns += earned_ns;
  }
}

void Thinning::adjust(bool has_credit) {
  const auto [taken, earned] = std::exchange(recent_, {});
  auto spent = static_cast<double>(taken.cost.count());
  if (spent < earned / 8 && steps_ > 0) --steps_;
  if (has_credit) return;
  // One sample that was interrupted can cost as much as a burst. Were it thinned as far, a few would stand for all.
  for (std::uint64_t left = taken.count; left > 0 && spent > earned / 2 && steps_ < kMostSteps; left /= 2) {
    ++steps_;
    spent /= 2;
  }
}

Thinning Thinning::for_child() const {
  Thinning child;
  child.steps_ = steps_;
  return child;
}

}  // namespace livebytes
