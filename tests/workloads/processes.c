// Processes that fork, load libraries and lose their first thread. Tests also link it with other allocators.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "workload.h"

#define MIB (1L << 20)

static SITE void* keep_mib(long count) {
  void* block = malloc(count * MIB);
  keep(block);
  return block;
}

// Keeps `count` MiB, and 3,000 bytes in three blocks from the rest of the family.
static SITE void leak(long count) {
  keep_mib(count);
  free(malloc(MIB));
  keep(calloc(10, 100));
  keep(realloc(malloc(10), 1000));
  void* aligned = NULL;
  require(posix_memalign(&aligned, 64, 1000) == 0);
}

static void reap(pid_t child) {
  int status = 0;
  require(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static SITE void forks(UNUSED long number) {
  void* block = keep_mib(10);
  const pid_t child = fork();
  if (child != 0) return reap(child);
  free(block);
  keep_mib(3);
  _exit(0);
}

// Two children with one pid keep 1 and 2 MiB. It needs a pid namespace in which that pid is free.
static SITE void reuses_pid(long number) {
  const pid_t pid = (pid_t)number;
  for (long count = 1; count <= 2; ++count) {
    // The kernel's clone_args, which musl's headers lack.
    const uint64_t arguments[10] = {[4] = SIGCHLD, [8] = (uintptr_t)&pid, [9] = 1};
    if (syscall(SYS_clone3, arguments, sizeof(arguments)) == 0) {
      keep_mib(count);
      _exit(0);
    }
    reap(pid);
  }
}

static pthread_t leader;

static void* outlive_leader(UNUSED void* argument) {
  require(pthread_join(leader, NULL) == 0);
  step("alone");
  keep_mib(2);
  step("done");
  exit(0);
}

static SITE void leader_exits(UNUSED long number) {
  leader = pthread_self();
  pthread_t worker;
  require(pthread_create(&worker, NULL, outlive_leader, NULL) == 0);
  pthread_exit(NULL);
}

static void* open_plugin(void) {
#ifdef NO_LOADER
  void* library = NULL;
#else
  void* library = dlopen(getenv("PLUGIN"), RTLD_NOW);
#endif
  require(library != NULL);
  return library;
}

static SITE void unloads(UNUSED long number) {
  void* library = open_plugin();
  ((void (*)(void))dlsym(library, "plugin_leak"))();
  require(dlclose(library) == 0);
}

static void say_signal(int number) { say(number == SIGWINCH ? "SIGWINCH" : number == SIGURG ? "SIGURG" : "SIGUSR1"); }

static SITE void signals(UNUSED long number) {
  const int numbers[] = {SIGWINCH, SIGURG, SIGUSR1};
  const struct sigaction action = {.sa_handler = say_signal};
  for (size_t i = 0; i < COUNT(numbers); ++i) sigaction(numbers[i], &action, NULL);
  open_plugin();
  say("loaded");
  for (size_t i = 0; i < COUNT(numbers); ++i) raise(numbers[i]);
}

static long milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Keeps a block for each of `count` milliseconds, so the blocks that a tracer misses tell how late it was.
// With a count of 0, goes on until there is input.
static SITE void drip(void* (*allocate)(size_t), long count) {
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  const long start = milliseconds();
  for (long kept = 0; count ? kept < count : poll(&input, 1, 20) == 0; ++kept) {
    while (milliseconds() < start + kept) usleep(200);
    keep(allocate(16));
  }
}

static SITE void new_child(long count) {
  const pid_t child = fork();
  if (child != 0) return reap(child);
  drip(malloc, count);
  keep_mib(3);
  _exit(0);
}

static SITE void new_library(long count) {
  void* (*allocate)(size_t) = dlsym(open_plugin(), "plugin_alloc");
  drip(allocate, count);
  keep(allocate(MIB));
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"leak", leak},       {"forks", forks},         {"reuses_pid", reuses_pid},   {"leader_exits", leader_exits},
      {"unloads", unloads}, {"new_child", new_child}, {"new_library", new_library}, {"signals", signals},
  };
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
