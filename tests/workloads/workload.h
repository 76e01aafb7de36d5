// What the workloads share: choosing a scenario and being stepped by a test, without allocating.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

// A function that keeps its own frame and name: not inlined, cloned or merged with its twin.
#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noipa))
#endif

#define UNUSED __attribute__((unused))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LARGEST_HUGE_PAGE (32L << 20)  // where pages are of 16 KiB

struct Scenario {
  const char* name;
  void (*run)(long number);
};

static inline void require(bool condition) {
  if (!condition) abort();
}

// Stops the compiler from removing an allocation that nothing reads.
static inline void keep(const void* block) { __asm__ volatile("" : : "r"(block) : "memory"); }

static inline void say(const char* line) {
  // One call, so that the lines of two threads do not mix.
  const struct iovec parts[] = {{(void*)line, strlen(line)}, {(void*)"\n", 1}};
  require(writev(STDOUT_FILENO, parts, 2) > 0);
}

static inline void say_number(const char* name, double number) {
  char line[64];
  snprintf(line, sizeof line, "%s %.3f", name, number);
  say(line);
}

// Reads a line of numbers. Returns false once input has ended.
static inline bool read_numbers(long* numbers, size_t count) {
  char line[128] = "";
  size_t length = 0;
  while (length + 1 < sizeof line && read(STDIN_FILENO, &line[length], 1) == 1) {
    if (line[length++] == '\n') break;
  }
  char* rest = line;
  for (size_t i = 0; i < count; ++i) numbers[i] = strtol(rest, &rest, 10);
  return length != 0;
}

static inline double cpu_nanoseconds(void) {
  struct timespec now;
  require(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// Prints `name` and waits for a line. Once input has ended, the program runs straight through.
static inline void step(const char* name) {
  say(name);
  char byte = 0;
  while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n') {
  }
}

// Runs `PROGRAM SCENARIO [NUMBER]` between the steps "ready" and "done". Inlined, so that `main` calls the scenario.
__attribute__((always_inline)) static inline int run_scenario(int argc, char** argv, const struct Scenario* scenarios,
                                                              size_t count) {
  for (size_t i = 0; argc > 1 && i < count; ++i) {
    if (strcmp(argv[1], scenarios[i].name) != 0) continue;
    step("ready");
    scenarios[i].run(argc > 2 ? atol(argv[2]) : 0);
    step("done");
    return 0;
  }
  say("no such scenario");
  return 64;
}
