// Scenarios whose live bytes are known exactly.
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "workload.h"

// Volatile, or the compiler would reject the calls.
static volatile size_t impossible_size = SIZE_MAX / 4;
static void* blocks[1000];

// Shows that tracing worked, where the right answer is otherwise nothing.
static SITE void keep_marker(void) { keep(malloc(77)); }

static void run_threads(void* (*const bodies[])(void*), size_t count) {
  pthread_t threads[16];
  require(count <= COUNT(threads));
  for (size_t i = 0; i < count; ++i) require(pthread_create(&threads[i], NULL, bodies[i], NULL) == 0);
  for (size_t i = 0; i < count; ++i) require(pthread_join(threads[i], NULL) == 0);
}

static SITE void by_malloc(void) { keep(malloc(101)); }
static SITE void by_calloc(void) { keep(calloc(3, 34)); }
static SITE void by_realloc(void) { keep(realloc(NULL, 103)); }
static SITE void by_reallocarray(void) { keep(reallocarray(NULL, 4, 26)); }
static SITE void by_memalign(void) { keep(memalign(64, 105)); }
static SITE void by_valloc(void) { keep(valloc(106)); }
static SITE void by_pvalloc(void) { keep(pvalloc(107)); }
static SITE void by_aligned_alloc(void) { keep(aligned_alloc(64, 128)); }
static SITE void by_posix_memalign(size_t alignment) {
  void* block = NULL;
  require(posix_memalign(&block, alignment, 109) == 0);
}

static SITE void family(long number UNUSED) {
  by_malloc();
  by_calloc();
  by_realloc();
  by_reallocarray();
  by_memalign();
  by_valloc();
  by_pvalloc();
  by_aligned_alloc();
  by_posix_memalign(64);
  // For an alignment this small glibc calls malloc inside, which must not count again.
  by_posix_memalign(sizeof(void*));
}

static SITE void ask_too_much(void) {
  require(malloc(impossible_size) == NULL);
  require(calloc(impossible_size, 8) == NULL);
  require(mmap(NULL, impossible_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
  // A failure leaves the result as it was, looking like a block.
  void* result = blocks;
  require(posix_memalign(&result, 64, impossible_size) == ENOMEM);
  require(posix_memalign(&result, 3, 100) == EINVAL);
  free(NULL);
}

static SITE void impossible(long number UNUSED) {
  ask_too_much();
  keep_marker();
}

static SITE void* allocate_and_free(void* argument) {
  for (int i = 0; i < 1000; ++i) {
    void* block = malloc(48);
    keep(block);
    free(block);
  }
  return argument;
}

static SITE void churn(long number UNUSED) {
  // With one arena, threads reuse each other's addresses.
  mallopt(M_ARENA_MAX, 1);
  void* (*bodies[16])(void*);
  for (size_t i = 0; i < COUNT(bodies); ++i) bodies[i] = allocate_and_free;
  run_threads(bodies, COUNT(bodies));
  keep_marker();
}

static SITE void* keep_24(void* argument) {
  for (int i = 0; i < 50000; ++i) keep(malloc(24));
  return argument;
}

static SITE void* keep_40(void* argument) {
  for (int i = 0; i < 50000; ++i) keep(malloc(40));
  return argument;
}

static SITE void keepers(long number UNUSED) {
  void* (*const bodies[])(void*) = {keep_24, keep_40};
  run_threads(bodies, COUNT(bodies));
}

static SITE void fill_blocks(void) {
  for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = malloc(77);
}

static SITE void* free_blocks(void* argument) {
  for (size_t i = 0; i < COUNT(blocks); ++i) free(blocks[i]);
  return argument;
}

static SITE void handoff(long number UNUSED) {
  fill_blocks();
  void* (*const bodies[])(void*) = {free_blocks};
  run_threads(bodies, COUNT(bodies));
  keep_marker();
}

static SITE void early_frees(long number UNUSED) {
  fill_blocks();
  step("filled");
  free_blocks(NULL);
  keep_marker();
}

static SITE void resize(size_t size) {
  void* moved = realloc(blocks[0], size);
  if (moved != NULL || size == 0) blocks[0] = moved;
}

static SITE void resizes(long stages) {
  const size_t sizes[] = {100, impossible_size, 5000, 0};
  for (size_t i = 0; i < COUNT(sizes) && i < (size_t)stages; ++i) resize(sizes[i]);
  keep_marker();
}

static SITE void large(long number UNUSED) { keep(malloc(1 << 20)); }

static SITE void keep_many(long count, size_t size) {
  for (long i = 0; i < count; ++i) keep(malloc(size));
}

static SITE void keep_small(void) { keep_many(10, 100); }
static SITE void keep_medium(void) { keep_many(10, 1000); }
static SITE void keep_big(void) { keep_many(10, 10000); }

static SITE void sizes(long number UNUSED) {
  keep_small();
  keep_medium();
  step("grown");
  keep_big();
}

static SITE void keep_huge(void) { keep(malloc(16 << 20)); }

static SITE void sampled(long number UNUSED) {
  keep_many(10000, 4096);
  allocate_and_free(NULL);
  keep_huge();
}

static SITE void many_blocks(long count) {
  keep_many(count, 16);
  keep_marker();
}

// Each path through the two calls is a stack of its own.
static SITE void branch(long depth) {
  if (depth == 0) {
    keep(malloc(16));
    return;
  }
  branch(depth - 1);
  branch(depth - 1);
  keep(NULL);
}

static SITE void many_stacks(long depth) {
  branch(depth);
  keep_marker();
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"family", family},
      {"impossible", impossible},
      {"churn", churn},
      {"keepers", keepers},
      {"handoff", handoff},
      {"early_frees", early_frees},
      {"resizes", resizes},
      {"large", large},
      {"sizes", sizes},
      {"sampled", sampled},
      {"many_blocks", many_blocks},
      {"many_stacks", many_stacks},
  };
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
