// Takes and gives back physical pages in every way that the resident view must follow, and leaks at a steady pace.
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "workload.h"

#define MIB (1L << 20)

static char* reserve(long bytes, int advice) {
  char* start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED);
  madvise(start, bytes, advice);
  return start;
}

static SITE void touch(char* start, long bytes) {
  for (long at = 0; at < bytes; at += 4096) start[at] = 1;
}

static SITE void plain(long mib) { touch(reserve(mib * MIB, MADV_NOHUGEPAGE), mib * MIB); }

static void touch_and_drop_a_third(long bytes, int advice) {
  char* start = reserve(bytes / 2 * 3 + LARGEST_HUGE_PAGE, advice);
  start += -(uintptr_t)start % LARGEST_HUGE_PAGE;
  touch(start, bytes / 2 * 3);
  require(madvise(start + bytes / 2, bytes / 2, MADV_DONTNEED) == 0);
}

static SITE void advised(long mib) { touch_and_drop_a_third(mib * MIB, MADV_NOHUGEPAGE); }
static SITE void huge(long mib) { touch_and_drop_a_third(mib * MIB, MADV_HUGEPAGE); }

static SITE void remapped(long mib) {
  const long bytes = mib * MIB;
  char* start = reserve(bytes / 2 * 3, MADV_NOHUGEPAGE);
  touch(start, bytes / 2 * 3);
  char* place = reserve(bytes, MADV_NOHUGEPAGE);
  require(mremap(start, bytes / 2 * 3, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place);
}

// The kernel touches the buffer. Reading a sparse file also fills as much page cache, which is not the process's.
static SITE void filled(long mib) {
  const long bytes = mib * MIB;
  const int file = open("/tmp", O_TMPFILE | O_RDWR, 0600);
  require(file >= 0 && ftruncate(file, bytes) == 0 && read(file, reserve(bytes, MADV_NOHUGEPAGE), bytes) == bytes);
}

static SITE void untouched(long mib) { keep(malloc(mib * MIB)); }

static SITE void rewrite(char* start, long bytes) { touch(start, bytes); }

// The child copies half of its parent's pages, and takes as many fresh ones as the parent has.
static SITE void forked(long mib) {
  char* start = reserve(mib * MIB, MADV_NOHUGEPAGE);
  touch(start, mib * MIB);
  if (fork() == 0) {
    step("forked");
    rewrite(start, mib * MIB / 2);
    plain(mib);
    step("copied");
    _exit(0);
  }
  wait(NULL);
}

static SITE void leak_block(long bytes) { touch(malloc(bytes), bytes); }

// 20 times a second, for at most two minutes.
static SITE void drip(long kib) {
  for (int count = 0; count < 2400; ++count) {
    leak_block(kib << 10);
    usleep(50000);
  }
}

// Allocates as fast as it can, and leaks a block in every 1024.
static SITE void churn(UNUSED long number) {
  for (const time_t end = time(NULL) + 120; time(NULL) < end;) {
    for (int count = 0; count < 1024; ++count) {
      void* block = malloc(64);
      keep(block);
      free(block);
    }
    leak_block(100);
  }
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"plain", plain},       {"advised", advised}, {"huge", huge},
                                              {"remapped", remapped}, {"filled", filled},   {"untouched", untouched},
                                              {"forked", forked},     {"drip", drip},       {"churn", churn}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
