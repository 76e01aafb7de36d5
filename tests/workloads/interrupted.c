// Signals that arrive inside an allocator. It has its own, which is safe to call from a handler.
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "workload.h"

#define STACK_BYTES (1 << 16)
#define INTERRUPTED_BYTES 24

static _Alignas(16) char arena[1 << 20];
static size_t used;

static SITE void interrupt(void) { raise(SIGUSR1); }

SITE void* malloc(size_t size) {
  if (size == INTERRUPTED_BYTES) interrupt();
  return arena + __atomic_fetch_add(&used, (size + 16) & ~15UL, __ATOMIC_RELAXED);
}

SITE void free(void* block) { keep(block); }

static void handle_with(void (*handler)(int), int flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags | SA_NODEFER};
  require(sigaction(SIGUSR1, &action, NULL) == 0);
}

static SITE void interrupted_calls(void) {
  for (int i = 0; i < 10; ++i) keep(malloc(INTERRUPTED_BYTES));
}

static SITE void afterwards(void) {
  for (int i = 0; i < 10; ++i) keep(malloc(1000));
}

static void allocates(int number UNUSED) { keep(malloc(200)); }

// The handler's stack lies above the interrupted frames, so the kernel takes those for finished.
static void on_another_stack(long number UNUSED) {
  char stack[STACK_BYTES];
  require(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
  handle_with(allocates, SA_ONSTACK);
  interrupted_calls();
  afterwards();
}

static sigjmp_buf way_out;
static void jumps(int number) { siglongjmp(way_out, number); }

static void jumping_out(long number UNUSED) {
  handle_with(jumps, 0);
  if (sigsetjmp(way_out, 1) == 0) interrupted_calls();
  afterwards();
}

static ucontext_t contexts[2];
static int running;
static void switches(int number UNUSED) {
  running ^= 1;
  require(swapcontext(&contexts[running ^ 1], &contexts[running]) == 0);
}

static void other_coroutine(void) {
  for (;;) interrupted_calls();
}

static void switching_stacks(long number UNUSED) {
  static char stack[STACK_BYTES];
  require(getcontext(&contexts[1]) == 0);
  contexts[1].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&contexts[1], other_coroutine, 0);
  handle_with(switches, 0);
  interrupted_calls();
  afterwards();
}

static void counts_frames(int number UNUSED) {
  void* frames[64];
  say_number("frames", backtrace(frames, COUNT(frames)));
}

static void own_backtrace(long number UNUSED) {
  // The first one loads the unwinder.
  counts_frames(0);
  handle_with(counts_frames, 0);
  interrupted_calls();
  afterwards();
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"on_another_stack", on_another_stack},
                                              {"jumping_out", jumping_out},
                                              {"switching_stacks", switching_stacks},
                                              {"own_backtrace", own_backtrace}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
