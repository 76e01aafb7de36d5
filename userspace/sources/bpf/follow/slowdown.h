// The one meaning of slowdown: the CPU time that probes add to a process, as a share of its running time.
#pragma once

#include <cstdint>
#include <deque>

#include "base/clock.h"

namespace livebytes {

// A slowdown is taken over this much running time, and a budget saves up for no longer.
inline constexpr Duration kSlowdownSpan = std::chrono::seconds(8);

struct Sampling {
  std::uint64_t count = 0;
  Duration cost{};
};

// What happened between two readings.
struct Spending {
  Duration wall{};
  Duration cpu{};
  Duration probes{};  // what tracing is known to have added
  Sampling pages;     // these two are parts of it
  Sampling mappings;
  Duration unseen{};  // CPU time that may all have gone to a parent's breakpoints, whose hits cannot be counted
  std::uint64_t calls = 0;
  // At the second reading:
  std::uint64_t rss_bytes = 0;
  std::uint64_t sought_sizes = 0;  // that the censuses want windows for
  bool seeks_objects = false;      // and windows on Python's objects too

  // The CPU time that it would have used untraced.
  [[nodiscard]] Duration own_time() const;
  // The same, but a process that mostly waits counts as a tenth busy, or it could never afford a probe.
  [[nodiscard]] Duration running_time() const;
};

class Slowdown {
 public:
  void add(Duration running, Duration added);
  // Counts a child that has ended as part of this process.
  void add(const Slowdown& child) { add(child.sum_.running, child.sum_.added); }

  // 0.05 is 5% slower.
  [[nodiscard]] double ratio() const;

 private:
  struct Stretch {
    Duration running{};
    Duration added{};

    [[nodiscard]] Duration length() const { return running + added; }
  };

  std::deque<Stretch> stretches_;  // oldest first
  Stretch sum_;
};

}  // namespace livebytes
