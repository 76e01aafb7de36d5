// Touches NUMBER MiB of small pages from two functions, and has the kernel move them.
#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

#define MIB (1L << 20)
#define HUGE_PAGE (2 * MIB)
#define COLLAPSE 25  // MADV_COLLAPSE, from Linux 6.1

static char* start;
static long size, page;

// A quarter of the pages.
SITE static void first_toucher(void) {
  for (long at = 0; at < size; at += 4 * page) start[at] = 1;
}

SITE static void second_toucher(void) {
  for (long at = 0; at < size; at += page) start[at] = 1;
}

static void map(long mib, int flags, int advice) {
  size = mib * MIB;
  page = getpagesize();
  char* mapped = mmap(NULL, size + LARGEST_HUGE_PAGE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
  start = mapped + (LARGEST_HUGE_PAGE - (uintptr_t)mapped % LARGEST_HUGE_PAGE);
  madvise(start, size, advice);
}

static void touch(long mib, int flags) {
  map(mib, flags, MADV_NOHUGEPAGE);
  first_toucher();
  second_toucher();
}

static void give_back(void) {
  step("moved");
  require(munmap(start, size) == 0);
}

SITE static void mover_collapse(void) {
  require(madvise(start, size, MADV_HUGEPAGE) == 0);
  // That woke khugepaged. The kernel answers EAGAIN while anyone else has hold of a page.
  for (int tries = 1; madvise(start, size, COLLAPSE) != 0; ++tries) {
    if (errno == EAGAIN && tries < 10) continue;
    say_number("errno", errno);  // only now, as a test takes each line for a step
    abort();
  }
}

static void collapsed(long mib) {
  touch(mib, MAP_PRIVATE);
  mover_collapse();
  give_back();
}

static void sparse(long mib) {
  map(mib, MAP_PRIVATE, MADV_NOHUGEPAGE);
  first_toucher();
  mover_collapse();
  give_back();
}

// For khugepaged, or for compaction.
static void waiting(long mib) {
  touch(mib, MAP_PRIVATE);
  madvise(start, size, MADV_HUGEPAGE);
  give_back();
}

// NUMA balancing, too, runs in the process's own thread.
SITE static void mover_migrate(void) {
  for (unsigned long from = 1; from <= 2; ++from) {
    const unsigned long to = 3 - from;
    require(syscall(SYS_migrate_pages, 0, 3, &from, &to) >= 0);
  }
}

// After a fork, a page that is not zeroed could be taken for a copy.
static void fork_once(void) {
  if (fork() == 0) _exit(0);
  wait(NULL);
}

static void migrated(long mib) {
  touch(mib, MAP_PRIVATE);
  step("touched");
  fork_once();
  mover_migrate();
  give_back();
}

// Moves another process's pages to and fro, for good.
static void migrating(long pid) {
  printf("moving\n");
  fflush(stdout);
  for (unsigned long from = 1;; from ^= 3) {
    const unsigned long to = from ^ 3;
    require(syscall(SYS_migrate_pages, pid, 3, &from, &to) >= 0);
  }
}

static void migrated_shared(long mib) {
  touch(mib, MAP_SHARED);
  step("touched");
  mover_migrate();
  step("moved");
  require(madvise(start, size, MADV_REMOVE) == 0);
}

SITE static void mover_read(void) {
  for (long at = 0; at < size; at += page) require(((volatile char*)start)[at] == 1);
}

static void swapped(long mib) {
  touch(mib, MAP_PRIVATE);
  fork_once();
  require(madvise(start, size, MADV_PAGEOUT) == 0);
  step("out");
  mover_read();
  give_back();
}

static void unmapped_in_part(long mib) {
  map(mib, MAP_PRIVATE, MADV_HUGEPAGE);
  second_toucher();
  for (long at = 0; at < size; at += HUGE_PAGE) require(munmap(start + at, HUGE_PAGE / 4 * 3) == 0);
}

int main(int argc, char** argv) {
  static const struct Scenario kScenarios[] = {
      {"collapsed", collapsed}, {"sparse", sparse},
      {"waiting", waiting},     {"migrated", migrated},
      {"migrating", migrating}, {"migrated_shared", migrated_shared},
      {"swapped", swapped},     {"unmapped_in_part", unmapped_in_part},
  };
  return run_scenario(argc, argv, kScenarios, COUNT(kScenarios));
}
