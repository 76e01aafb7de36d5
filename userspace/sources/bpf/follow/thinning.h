// How far a budget thins one kind of sample, so that it takes at most half of what the process earns.
#pragma once

#include <cstdint>

#include "sources/bpf/follow/slowdown.h"

namespace livebytes {

class Thinning {
 public:
  // Each step halves the samples.
  [[nodiscard]] std::uint32_t steps() const { return steps_; }

  void note(const Sampling& taken, double earned_ns);
  // By what was noted since the last time. A burst is let pass while there is credit, as the finer sample is worth
  // having.
  void adjust(bool has_credit);

  [[nodiscard]] Thinning for_child() const;
  // Short children end before their own sampling is adjusted, so the next ones start with what these would have needed.
  void inherit_from(const Thinning& child) { note(child.all_.taken, child.all_.earned_ns); }

 private:
  struct Tally {
    Sampling taken;
    double earned_ns = 0;
  };

  std::uint32_t steps_ = 0;
  Tally recent_;
  Tally all_;
};

}  // namespace livebytes
