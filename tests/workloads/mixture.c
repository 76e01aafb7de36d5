// Allocator calls of many kinds and sizes, which take the fast and the slow paths. It says what it still holds.
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>

#include "workload.h"

#define LARGE 4096

static struct {
  void* block;
  size_t size;
} held[200];

// Volatile, or the compiler would reject the call.
static volatile size_t impossible_size = SIZE_MAX / 4;

static unsigned long state = 14;
static size_t below(size_t limit) {
  state = state * 6364136223846793005UL + 1442695040888963407UL;
  return (state >> 33) % limit;
}

static SITE void* mix(void* calls) {
  for (long call = 0; call < *(long*)calls; ++call) {
    const size_t index = below(COUNT(held));
    const size_t size = 1 + below(below(3) ? 200 : 1UL << below(20));
    const size_t kind = below(8);
    void* block = NULL;
    if (kind != 0) free(held[index].block);
    // A request that fails must leave the block as it was.
    if (kind == 0 && call % 2) {
      require(reallocarray(held[index].block, 1, impossible_size) == NULL);
      continue;
    }
    if (kind == 0) block = realloc(held[index].block, size);
    if (kind == 1) block = calloc(size, 1);
    if (kind == 2) require(posix_memalign(&block, 8UL << below(5), size) == 0);
    if (kind == 3) block = memalign(64, size);
    if (kind > 4) block = malloc(size);
    held[index].block = block;
    held[index].size = block ? size : 0;
  }
  return NULL;
}

// glibc takes other paths once there is a second thread.
static void calls(long count) {
  mix(&count);
  pthread_t thread = 0;
  require(pthread_create(&thread, NULL, mix, &count) == 0 && pthread_join(thread, NULL) == 0);
  mix(&count);
  size_t all = 0;
  size_t large = 0;
  for (size_t i = 0; i < COUNT(held); ++i) {
    all += held[i].size;
    if (held[i].size >= LARGE) large += held[i].size;
  }
  say_number("all", (double)all);
  say_number("large", (double)large);
}

static SITE void cached_pairs(long count) {
  for (long i = 0; i < count; ++i) {
    void* block = malloc(100);
    keep(block);
    free(block);
  }
}

// From glibc 2.38, the aligned block comes from the middle of the cache's list.
static SITE void* aligned_from_cache(void* argument) {
  for (int round = 0; round < 8; ++round) {
    void* blocks[6];
    for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = malloc(72);
    for (size_t i = 0; i < COUNT(blocks); ++i) free(blocks[i]);
    keep(memalign(32, 72));
  }
  return argument;
}

static SITE void* only_frees(void* block) {
  free(block);
  return NULL;
}

// Correct uses of the thread's cache that look like misuse. Each thread reuses what the one before left in its cache.
static void look_alikes(long number UNUSED) {
  // It passes the block on to realloc by a jump.
  free(reallocarray(malloc(10), 10, 10));
  for (int round = 0; round < 6; ++round) {
    pthread_t thread = 0;
    require(pthread_create(&thread, NULL, round % 3 == 2 ? only_frees : aligned_from_cache, malloc(50)) == 0);
    require(pthread_join(thread, NULL) == 0);
  }
}

static SITE void stale_write(long word) {
  long* volatile block = malloc(64);
  free(block);
  block[word] = 1;  // NOLINT(clang-analyzer-unix.Malloc): the misuse under test
  keep(malloc(64));
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"calls", calls}, {"cached_pairs", cached_pairs}, {"look_alikes", look_alikes}, {"stale_write", stale_write}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
