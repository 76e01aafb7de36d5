// Time as the kernel's probes see it: nanoseconds of CLOCK_MONOTONIC.
#pragma once

#include <chrono>

namespace livebytes {

using Duration = std::chrono::nanoseconds;

inline Duration monotonic_now() { return std::chrono::steady_clock::now().time_since_epoch(); }
// When a trace began, on both clocks.
struct Epoch {
  std::chrono::system_clock::time_point wall = std::chrono::system_clock::now();
  Duration monotonic = monotonic_now();
};

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace livebytes
