// Times malloc/free pairs for the benchmarks. Each line of input, "THREADS FRAMES PAIRS", runs one burst.
#include <pthread.h>
#include <sched.h>

#include "workload.h"

enum { kLevels = 64, kMostThreads = 2 };

struct Burst {
  int frames;
  long pairs;
  pthread_barrier_t* start;
  int cpu;
  double nanoseconds;
};

static SITE void run_pairs(struct Burst* burst) {
  pthread_barrier_wait(burst->start);
  const double start = cpu_nanoseconds();
  for (long i = 0; i < burst->pairs; ++i) {
    void* block = malloc(64);
    keep(block);
    free(block);
  }
  burst->nanoseconds = (cpu_nanoseconds() - start) / (double)burst->pairs;
}

static void (*const levels[kLevels])(struct Burst*, int);

// As in a real stack, each frame has a function of its own, and they take from 32 to 256 bytes.
#define LEVEL(eights, ones)                                                \
  static SITE void level_##eights##ones(struct Burst* burst, int left) {   \
    char room[32 * (ones) + 1];                                            \
    keep(room);                                                            \
    left > 1 ? levels[left % kLevels](burst, left - 1) : run_pairs(burst); \
    keep(NULL);                                                            \
  }
#define NAME(eights, ones) level_##eights##ones,
#define EIGHT(each, n) each(n, 0) each(n, 1) each(n, 2) each(n, 3) each(n, 4) each(n, 5) each(n, 6) each(n, 7)
#define ALL(each) \
  EIGHT(each, 0)  \
  EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3) EIGHT(each, 4) EIGHT(each, 5) EIGHT(each, 6) EIGHT(each, 7)

ALL(LEVEL)
static void (*const levels[kLevels])(struct Burst*, int) = {ALL(NAME)};

static SITE void* run_thread(void* argument) {
  struct Burst* burst = argument;
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(burst->cpu, &cpus);
  require(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
  // Less run_pairs, this function, and the two of libc's that start a thread.
  levels[0](burst, burst->frames - 4);
  return NULL;
}

int main(void) {
  say("ready");
  for (long numbers[3]; read_numbers(numbers, COUNT(numbers));) {
    const int count = (int)numbers[0];
    pthread_t threads[kMostThreads];
    struct Burst bursts[kMostThreads];
    pthread_barrier_t start;
    require(count <= kMostThreads && pthread_barrier_init(&start, NULL, count) == 0);
    double total = 0;
    for (int i = 0; i < count; ++i) {
      bursts[i] = (struct Burst){(int)numbers[1], numbers[2], &start, i, 0};
      require(pthread_create(&threads[i], NULL, run_thread, &bursts[i]) == 0);
    }
    for (int i = 0; i < count; ++i) {
      require(pthread_join(threads[i], NULL) == 0);
      total += bursts[i].nanoseconds;
    }
    say_number("nanoseconds", total / count);
  }
}
