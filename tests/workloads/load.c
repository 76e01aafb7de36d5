// Times malloc/free pairs by its own thread's CPU clock, for the benchmarks.
#include <stdio.h>
#include <time.h>

#include "workload.h"

static double cpu_nanoseconds(void) {
  struct timespec now;
  require(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static SITE void allocate_below(int frames, long count) {
  if (frames > 1) {
    allocate_below(frames - 1, count);
    keep(NULL);
    return;
  }
  for (long i = 0; i < count; ++i) {
    void* block = malloc(64);
    keep(block);
    free(block);
  }
}

static SITE void pairs(long count) {
  // With this function, main, two of libc's and _start, that makes 8.
  const int frames = 3;
  allocate_below(frames, count / 10);
  const double start = cpu_nanoseconds();
  allocate_below(frames, count);
  char line[64];
  snprintf(line, sizeof line, "nanoseconds %.1f", (cpu_nanoseconds() - start) / (double)count);
  say(line);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"pairs", pairs}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
