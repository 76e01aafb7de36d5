// Has the kernel's vDSO write the time to memory that is new, or that is not there.
#include <sys/mman.h>

#include "workload.h"

SITE static void stamp_pages(long pages) {
  const long page = getpagesize();
  char* memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED);
  madvise(memory, pages * page, MADV_NOHUGEPAGE);
  for (long index = 0; index < pages; ++index)
    clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec*)(memory + index * page));
}

SITE static void stamp_nowhere(long address) { clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec*)address); }

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {{"stamp_pages", stamp_pages}, {"stamp_nowhere", stamp_nowhere}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
