// Tells userspace of a change in a process, and can stop its thread until that has been dealt with.
#pragma once

#include "probes/identity.h"

#define SIGURG 23
#define SIGWINCH 28

static __always_inline struct lb_process_event describe(enum lb_event_kind kind, struct task_struct* task, __u32 slot) {
  struct lb_process_event event = {
      .kind = kind, .pid = local_pid(task), .tid = local_tid(task), .slot = slot, .time_ns = bpf_ktime_get_ns()};
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  bpf_core_read(event.comm, sizeof(event.comm), &leader->comm);
  return event;
}

// Whether it is a child that userspace has not begun to trace, and is in no hurry to.
static __always_inline int is_put_off(const struct lb_process* process) {
  return process->children_can_wait && !process->tables[LB_SLOT_FINDINGS].id;
}

// A signal stops a ptraced thread for its tracer. These two are ignored by default, should the tracer die first.
static __always_inline __u32 hold_signal_for(struct task_struct* task) {
  if (!BPF_CORE_READ(task, ptrace)) return 0;
  __u64 blocked = 0;
  bpf_core_read(&blocked, sizeof(blocked), &task->blocked);
  if (!(blocked >> (SIGWINCH - 1) & 1)) return SIGWINCH;
  return blocked >> (SIGURG - 1) & 1 ? 0 : SIGURG;
}

__noinline int report_and_hold(__u32 kind, __u32 slot, int hold) {
  struct task_struct* task = current_task();
  struct lb_process_event event = describe(kind, task, slot);
  if (hold) event.hold_signal = hold_signal_for(task);
  if (send_now(&event, sizeof(event)) && event.hold_signal) bpf_send_signal_thread(event.hold_signal);
  return 0;
}
