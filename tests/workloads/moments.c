// Memory that only the right moment shows: a spike between snapshots, and workers that come and go.
#include <pthread.h>
#include <sys/wait.h>

#include "workload.h"

static SITE void* early(size_t size) { return malloc(size); }
static SITE void* passing(size_t size) { return malloc(size); }
static SITE void* late(size_t size) { return malloc(size); }

// Its peak has 100 early blocks and 2,000 passing ones. A lower one follows, with other blocks.
static SITE void spike(long number UNUSED) {
  static void *first[100], *second[2000];
  for (size_t i = 0; i < COUNT(first); ++i) first[i] = early(1000);
  for (size_t i = 0; i < COUNT(second); ++i) second[i] = passing(5000);
  for (size_t i = 0; i < COUNT(second); ++i) free(second[i]);
  for (size_t i = 0; i < COUNT(first) / 2; ++i) free(first[i]);
  for (size_t i = 0; i < COUNT(second); ++i) second[i] = passing(4000);
  for (size_t i = 0; i < COUNT(second); ++i) free(second[i]);
  keep(late(1 << 20));
}

static pthread_barrier_t together;

static SITE void* churn_and_hold(void* argument) {
  void* blocks[500];
  for (int round = 0; round < 5000; ++round) free(early(1000));
  for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = passing(5000);
  pthread_barrier_wait(&together);
  for (size_t i = 0; i < COUNT(blocks); ++i) free(blocks[i]);
  return argument;
}

static SITE void threads(long number UNUSED) {
  pthread_t all[4];
  pthread_barrier_init(&together, NULL, COUNT(all));
  for (size_t i = 0; i < COUNT(all); ++i) require(pthread_create(&all[i], NULL, churn_and_hold, NULL) == 0);
  for (size_t i = 0; i < COUNT(all); ++i) pthread_join(all[i], NULL);
}

// Each line of input ends one worker and starts the next.
static SITE void workers(long number) {
  for (long worker = 0; worker < number; ++worker) {
    const pid_t pid = fork();
    if (pid == 0) {
      keep(memset(passing(10 << 20), 1, 10 << 20));
      step("working");
      _exit(0);
    }
    require(waitpid(pid, NULL, 0) == pid);
  }
}

static SITE void two_lines(long number UNUSED) {
  keep(malloc(30 << 20));  // line: holds
  for (int round = 0; round < 10000; ++round) {
    keep(malloc(1 << 20));  // line: leaks
    step("round");
  }
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"spike", spike}, {"threads", threads}, {"workers", workers}, {"two_lines", two_lines}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
