// Adds what a thread has used to its process's figures, and holds the process to its budget and to the tables' room.
#pragma once

#include "probes/coarsening.h"
#include "probes/python.h"

static __always_inline int is_flush_due(const struct thread* thread) {
  return thread->unflushed.calls >= CALLS_IN_A_BATCH || thread->flushed_calls < CALLS_FLUSHED_SINGLY;
}

static __always_inline int has_reached(const struct lb_process* process, const struct lb_limit* limit) {
  return limit->calls && (process->cost.calls >= limit->calls || process->cost.work_ns >= limit->work_ns);
}

// Ends the window of a process that has made more calls than its budget pays for. Userspace then takes the probes off.
static __always_inline void check_budget(__u32 slot, struct lb_process* process) {
  const int ends_objects = !process->objects_over && has_reached(process, &process->object_limit);
  if (!ends_objects && (process->window_over || !has_reached(process, &process->limit))) return;
  struct lb_process_event event =
      describe(ends_objects ? LB_EVENT_OBJECTS_SEEN : LB_EVENT_OVER_BUDGET, current_task(), slot);
  *(ends_objects ? &process->objects_over : &process->window_over) =
      !bpf_ringbuf_output(&events, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
}

static __always_inline int has_frozen(const struct thread* thread, struct lb_process* process) {
  if (!is_shutting_down(process)) return 0;
  // So that its RSS is read while it still matches the tables.
  if (!process->shutdown_reported++) report_and_hold(LB_EVENT_SHUTDOWN, thread->slot, (int)process->hold);
  return 1;
}

__noinline int flush_usage(void) {
  struct thread* thread = known_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  struct usage* usage = &thread->unflushed;
  add(&process->cost.calls, usage->calls);
  if (usage->stepped) add(&process->cost.stepped, usage->stepped);
  if (usage->returns) add(&process->cost.returns, usage->returns);
  if (usage->unknown_frees) add(&process->unknown_frees, usage->unknown_frees);
  if (usage->work_ns) add(&process->cost.work_ns, usage->work_ns);
  if (usage->blocks) {
    add((__u64*)&process->blocks.held, usage->blocks);
    add((__u64*)&shared.block_room.left, -usage->blocks);
  }
  if (usage->blocks > 0) check_block_room(thread, process);
  check_budget(thread->slot, process);
  thread->flushed_calls += usage->calls;
  *usage = (struct usage){};
  return 0;
}
