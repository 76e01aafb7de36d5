// Times malloc/free pairs by its own thread's CPU clock, for the benchmarks.
#include <stdio.h>
#include <sys/mman.h>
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

static SITE void planted_leak(void) {
  void* block = malloc(4096);
  keep(memset(block, 1, 4096));
}

static void say_number(const char* name, double number) {
  char line[64];
  snprintf(line, sizeof line, "%s %.3f", name, number);
  say(line);
}

static SITE void churn(long seconds) {
  const time_t end = time(NULL) + seconds;
  const double start = cpu_nanoseconds();
  double rounds = 0;
  for (; time(NULL) < end; ++rounds) {
    allocate_below(1, 100000);
    planted_leak();
  }
  say_number("rate", rounds * 1e9 / (cpu_nanoseconds() - start));
}

// What every process on the machine passes through: system calls, and pages being taken and given back.
static SITE void kernel_paths(long count) {
  double start = cpu_nanoseconds();
  for (long i = 0; i < count; ++i) getppid();
  say_number("call", (cpu_nanoseconds() - start) / (double)count);
  const long page = sysconf(_SC_PAGESIZE);
  const long pages = 256;
  char* memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED);
  const long faults = count / 10;
  start = cpu_nanoseconds();
  for (long i = 0; i < faults; ++i) {
    if (i % pages == 0) madvise(memory, pages * page, MADV_DONTNEED);
    memory[i % pages * page] = 1;
  }
  say_number("fault", (cpu_nanoseconds() - start) / (double)faults);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"pairs", pairs}, {"churn", churn}, {"kernel_paths", kernel_paths}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
