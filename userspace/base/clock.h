// Time as the kernel's probes see it: nanoseconds of CLOCK_MONOTONIC.
#pragma once

#include <chrono>
#include <ctime>

namespace livebytes {

using Duration = std::chrono::nanoseconds;

inline Duration monotonic_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

inline Duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

// When a trace began, on both clocks.
struct Epoch {
  std::chrono::system_clock::time_point wall = std::chrono::system_clock::now();
  Duration monotonic = monotonic_now();
};

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace livebytes
