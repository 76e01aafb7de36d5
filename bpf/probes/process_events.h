// Tells userspace of a change in a process, and can stop its thread until that has been dealt with.
#pragma once

#include "probes/identity.h"

#define SIGPIPE 13
#define SIGCHLD 17
#define SIGURG 23
#define SIGWINCH 28
#define DEFAULT_HANDLER 0
#define IGNORING_HANDLER 1

struct sigaction {
  void* sa_handler;
} KERNEL_TYPE;

struct k_sigaction {
  struct sigaction sa;
} KERNEL_TYPE;

struct sighand_struct {
  struct k_sigaction action[64];
} KERNEL_TYPE;

// The suffix lets it stand beside the task_struct of the other probes.
struct task_struct___signals {
  struct sighand_struct* sighand;
} KERNEL_TYPE;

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

static __always_inline int does_nothing(int signal, __u64 blocked, void* handler) {
  if (blocked >> (signal - 1) & 1) return 0;
  return (__u64)handler == IGNORING_HANDLER || ((__u64)handler == DEFAULT_HANDLER && signal != SIGPIPE);
}

// Any signal stops a ptraced thread for its tracer. If the tracer dies before it has dropped the signal, the thread
// gets it after all, so it must be one that would do nothing there. Returns 0 if there is none.
static __always_inline __u32 hold_signal_for(struct task_struct* task) {
  if (!BPF_CORE_READ(task, ptrace)) return 0;
  __u64 blocked = 0;
  bpf_core_read(&blocked, sizeof(blocked), &task->blocked);
  struct sighand_struct* handlers = BPF_CORE_READ((struct task_struct___signals*)task, sighand);
  if (does_nothing(SIGWINCH, blocked, BPF_CORE_READ(handlers, action[SIGWINCH - 1].sa.sa_handler))) return SIGWINCH;
  if (does_nothing(SIGURG, blocked, BPF_CORE_READ(handlers, action[SIGURG - 1].sa.sa_handler))) return SIGURG;
  if (does_nothing(SIGCHLD, blocked, BPF_CORE_READ(handlers, action[SIGCHLD - 1].sa.sa_handler))) return SIGCHLD;
  return does_nothing(SIGPIPE, blocked, BPF_CORE_READ(handlers, action[SIGPIPE - 1].sa.sa_handler)) ? SIGPIPE : 0;
}

__noinline int report_and_hold(__u32 kind, __u32 slot, int hold) {
  struct task_struct* task = current_task();
  struct lb_process_event event = describe(kind, task, slot);
  if (hold) event.hold_signal = hold_signal_for(task);
  if (send_now(&event, sizeof(event)) && event.hold_signal) bpf_send_signal_thread(event.hold_signal);
  return 0;
}
