// Programs whose memory grows, or only seems to. Each line of input runs one round.
#include <pthread.h>

#include "workload.h"

enum { kRounds = 12, kMiB = 1 << 20 };

static SITE void* touched(size_t size) {
  void* block = malloc(size);
  require(block != NULL);
  memset(block, 1, size);
  return block;
}

static SITE void leak(long number UNUSED) {
  for (int round = 0; round < 1000 * kRounds; ++round) {
    for (int i = 0; i < 8; ++i) keep(malloc(64 << 10));  // line: leak
    step("round");
  }
}

static SITE void cache(long number UNUSED) {
  for (int round = 0; round < kRounds; ++round) {
    if (round < kRounds / 2) keep(touched(4 * kMiB));
    step("round");
  }
}

static SITE void sawtooth(long number UNUSED) {
  void* blocks[4] = {};
  for (int round = 0; round < kRounds; ++round) {
    for (int i = 0; round % 4 == 0 && i < 4; ++i) free(blocks[i]);
    blocks[round % 4] = touched(8 * kMiB);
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
  for (int round = 0; round < kRounds; ++round) {
    pthread_t thread;
    if (round < 6) {
      require(pthread_create(&thread, NULL, fill_arena, NULL) == 0);
      pthread_barrier_wait(&turn);
    }
    step("round");
  }
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"leak", leak}, {"cache", cache}, {"sawtooth", sawtooth}, {"arenas", arenas}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
