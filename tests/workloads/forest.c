// Holds blocks at NUMBER distinct stacks, and adds to a twentieth of them for each line of input.
#include "workload.h"

enum { kDepth = 17, kRounds = 20 };

static void left(long path, int depth);
static void right(long path, int depth);

__attribute__((always_inline)) static inline void branch(long path, int depth) {
  if (depth == kDepth) {
    keep(malloc(16 + (size_t)path % 97));
  } else if (path >> depth & 1) {
    left(path, depth + 1);
  } else {
    right(path, depth + 1);
  }
}

static SITE void left(long path, int depth) { branch(path, depth); }
static SITE void right(long path, int depth) { branch(path, depth); }

static SITE void grow(long stacks) {
  char byte = 0;
  long round = 0;
  do {
    // One call for every round, so that all rounds have the same stacks.
    for (long path = round % kRounds; path < stacks; path += round == 0 ? 1 : kRounds) left(path, 0);
    say("grown");
    ++round;
  } while (read(STDIN_FILENO, &byte, 1) == 1);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"grow", grow}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
