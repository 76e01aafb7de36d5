// Adds what a thread has used to its process's figures, and holds the process to its budget and to the tables' room.
#pragma once

#include "probes/coarsening.h"

static __always_inline int is_bill_due(const struct thread* thread) {
  return thread->bill.calls >= CALLS_IN_A_BILL || thread->billed_calls < CALLS_BILLED_SINGLY;
}

// Ends the window of a process that has made more calls than its budget pays for. Userspace then takes the probes off.
static __always_inline void check_budget(__u32 slot, struct lb_process* process) {
  if (!process->call_limit || process->over_budget || process->cost.calls < process->call_limit) return;
  struct lb_process_event event = describe(LB_EVENT_OVER_BUDGET, current_task(), slot);
  process->over_budget = !bpf_ringbuf_output(&events, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
}

__noinline int bill_thread(void) {
  struct thread* thread = known_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  struct bill* bill = &thread->bill;
  add(&process->cost.calls, bill->calls);
  if (bill->stepped) add(&process->cost.stepped, bill->stepped);
  if (bill->returns) add(&process->cost.returns, bill->returns);
  if (bill->work_ns) add(&process->cost.work_ns, bill->work_ns);
  if (bill->blocks) {
    add((__u64*)&process->blocks.held, bill->blocks);
    add((__u64*)&shared.block_room.left, -bill->blocks);
  }
  if (bill->blocks > 0) check_block_room(thread, process);
  check_budget(thread->slot, process);
  thread->billed_calls += bill->calls;
  *bill = (struct bill){};
  return 0;
}
