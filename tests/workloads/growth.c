// A leak of which each line of input runs one round, and arenas that keep what was freed.
#include <pthread.h>

#include "workload.h"

static SITE void* touched(size_t size) {
  void* block = malloc(size);
  require(block != NULL);
  memset(block, 1, size);
  return block;
}

static SITE void leak(long number UNUSED) {
  for (int round = 0; round < 10000; ++round) {
    for (int i = 0; i < 8; ++i) keep(malloc(64 << 10));  // line: leak
    step("round");
  }
}

static pthread_barrier_t turn;

// The blocks that stay pin the arena's top, and the thread stays so that the next gets an arena of its own.
static SITE void* fill_arena(void* argument) {
  static void* blocks[2000];
  for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = touched(8 << 10);
  for (size_t i = 0; i + 1 < COUNT(blocks); ++i) free(blocks[i]);
  pthread_barrier_wait(&turn);
  pause();
  return argument;
}

static SITE void arenas(long number UNUSED) {
  pthread_barrier_init(&turn, NULL, 2);
  for (int arena = 0; arena < 6; ++arena) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, fill_arena, NULL) == 0);
    pthread_barrier_wait(&turn);
  }
  step("freed");
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"leak", leak}, {"arenas", arenas}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
