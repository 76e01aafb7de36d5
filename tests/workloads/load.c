// Loads whose speed the benchmarks compare, with and without `serve`.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "workload.h"

static SITE void run_pairs(long count) {
  for (long i = 0; i < count; ++i) {
    void* block = malloc(64);
    keep(block);
    free(block);
  }
}

static SITE void planted_leak(void) {
  void* block = malloc(4096);
  keep(memset(block, 1, 4096));
}

static SITE void churn_for(long seconds) {
  const time_t end = time(NULL) + seconds;
  const double start = cpu_nanoseconds();
  double rounds = 0;
  for (; time(NULL) < end; ++rounds) {
    run_pairs(100000);
    planted_leak();
  }
  say_number("rate", rounds * 1e9 / (cpu_nanoseconds() - start));
}

// For the seconds on each line of input.
static void churn(UNUSED long number) {
  for (long seconds = 0; read_numbers(&seconds, 1);) churn_for(seconds);
}

static double cpu_seconds_of(int who) {
  struct rusage usage;
  require(getrusage(who, &usage) == 0);
  return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

// A fork-per-request server. For the number on each line of input, it runs that many children, one at a time.
// Tells their CPU time with its own, in milliseconds, and how many of them began or ended with a probe in their malloc.
static SITE void forks(long pairs) {
  enum { kComparedBytes = 1024 };
  static char unprobed[kComparedBytes];
  void* (*volatile code)(size_t) = malloc;
  memcpy(unprobed, (const void*)code, sizeof unprobed);
  step("copied");
  for (long requests = 0; read_numbers(&requests, 1);) {
    const double start = cpu_seconds_of(RUSAGE_SELF) + cpu_seconds_of(RUSAGE_CHILDREN);
    double probed = 0;
    for (long request = 0; request < requests; ++request) {
      if (fork() == 0) {
        const bool began_probed = memcmp(unprobed, (const void*)code, sizeof unprobed) != 0;
        run_pairs(pairs);
        _exit(began_probed || memcmp(unprobed, (const void*)code, sizeof unprobed) != 0);
      }
      int status = 0;
      require(wait(&status) > 0);
      probed += status != 0;
    }
    say_number("probed", probed);
    say_number("cpu", 1000 * (cpu_seconds_of(RUSAGE_SELF) + cpu_seconds_of(RUSAGE_CHILDREN) - start));
  }
}

// What every process on the machine passes through: system calls, and pages being taken and given back.
static SITE void kernel_paths(long count) {
  double start = cpu_nanoseconds();
  for (long i = 0; i < count; ++i) getppid();
  say_number("call", (cpu_nanoseconds() - start) / (double)count);
  const long page = sysconf(_SC_PAGESIZE);
  const long pages = 256;
  char* memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED);
  const long faults = count / 10;
  start = cpu_nanoseconds();
  for (long i = 0; i < faults; ++i) {
    if (i % pages == 0) madvise(memory, pages * page, MADV_DONTNEED);
    memory[i % pages * page] = 1;
  }
  say_number("fault", (cpu_nanoseconds() - start) / (double)faults);
}

// For the rounds on each line of input: work that is nearly all the kernel's allocating, and then its page cache.
// FOLDER names where the file goes.
static SITE void kernel_work(UNUSED long number) {
  static char text[64 << 10];
  const int file = open(getenv("FOLDER"), O_TMPFILE | O_RDWR, 0600);
  for (long rounds = 0; read_numbers(&rounds, 1);) {
    double start = cpu_nanoseconds();
    for (long round = 0; round < rounds; ++round) {
      int ends[2];
      require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[0], text, 100) > 0);
      close(ends[0]);
      close(ends[1]);
    }
    say_number("sockets", (cpu_nanoseconds() - start) / (double)rounds);
    start = cpu_nanoseconds();
    for (long round = 0; round < rounds / 4; ++round) {
      require(pwrite(file, text, sizeof text, round % 64 * (long)sizeof text) > 0);
      if (round % 64 == 63) require(ftruncate(file, 0) == 0);
    }
    say_number("writes", 4 * (cpu_nanoseconds() - start) / (double)rounds);
  }
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"churn", churn}, {"forks", forks}, {"kernel_paths", kernel_paths}, {"kernel_work", kernel_work}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
