#include "sources/bpf/follow/slowdown.h"

#include <algorithm>

namespace livebytes {

Duration Spending::own_time() const { return std::max(cpu - probes, Duration()); }

Duration Spending::running_time() const {
  constexpr int kWallForEachBusy = 10;
  return std::max(own_time(), (wall - probes) / kWallForEachBusy);
}

void Slowdown::add(Duration running, Duration added) {
  constexpr Duration kShortestStretch = kSlowdownSpan / 32;
  if (stretches_.empty() || stretches_.back().length() >= kShortestStretch) stretches_.emplace_back();
  for (Stretch* stretch : {&stretches_.back(), &sum_}) {
    stretch->running += running;
    stretch->added += added;
  }
  for (; sum_.length() - stretches_.front().length() >= kSlowdownSpan; stretches_.pop_front()) {
    sum_.running -= stretches_.front().running;
    sum_.added -= stretches_.front().added;
  }
}

double Slowdown::ratio() const {
  // Where probes take nearly all the time, what is left is smaller than the error of the estimate.
  constexpr double kHighest = 100;
  if (sum_.added <= Duration()) return 0;
  return to_seconds(sum_.added) / std::max(to_seconds(sum_.running), to_seconds(sum_.added) / kHighest);
}

}  // namespace livebytes
