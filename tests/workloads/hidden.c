// Allocates while the page of an outer frame is hidden. NUMA balancing hides a page just as PROT_NONE does.
#include <alloca.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "workload.h"

static char* upper_half;

SITE static void inner(void) {
  require(mprotect(upper_half, LARGEST_HUGE_PAGE, PROT_NONE) == 0);
  keep(malloc(123456));  // NOLINT(clang-analyzer-unix.Malloc)
  require(mprotect(upper_half, LARGEST_HUGE_PAGE, PROT_READ | PROT_WRITE) == 0);
}

// Its frame reaches into the lower half of the stack.
SITE static void middle(void) {
  keep(alloca(LARGEST_HUGE_PAGE));
  inner();
}

SITE static void outer(void) { middle(); }

static void run_on_new_stack(int advice) {
  char* mapped = mmap(NULL, 3 * LARGEST_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  upper_half = mapped + (2 * LARGEST_HUGE_PAGE - (uintptr_t)mapped % LARGEST_HUGE_PAGE);
  require(madvise(mapped, 3 * LARGEST_HUGE_PAGE, advice) == 0);
  ucontext_t caller;
  ucontext_t callee;
  require(getcontext(&callee) == 0);
  callee.uc_stack = (stack_t){.ss_sp = upper_half - LARGEST_HUGE_PAGE, .ss_size = 2 * LARGEST_HUGE_PAGE};
  callee.uc_link = &caller;
  makecontext(&callee, outer, 0);
  require(swapcontext(&caller, &callee) == 0);
}

static void small(UNUSED long number) { run_on_new_stack(MADV_NOHUGEPAGE); }
static void huge(UNUSED long number) { run_on_new_stack(MADV_HUGEPAGE); }

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"small", small}, {"huge", huge}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
