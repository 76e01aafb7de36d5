// Follows traced processes through fork, exec and exit.
#pragma once

#include "probes/deaths.h"
#include "probes/usage.h"

#define SIGNAL_BITS 0x7f

// Waking the tracer costs a short child more than all else that is done for it.
static __always_inline int send_when_due(struct lb_process_event* event, __u32 can_wait) {
  if (!can_wait) return send_now(event, sizeof(*event));
  if (!send_quietly(event, sizeof(*event))) return 1;
  count_loss(LB_LOST_EVENT_BUFFER_FULL);
  return 0;
}

// Gives the event's process a fresh slot. Its views stay off until userspace has prepared it.
static __always_inline void follow(struct lb_process_event* event, __u32 can_wait) {
  struct lb_process* process = bpf_map_pop_elem(&free_slots, &event->slot) ? 0 : process_in(event->slot);
  if (!process) {
    bpf_map_delete_elem(&slot_by_pid, &event->pid);
    count_loss(LB_LOST_PROCESS_TABLE_FULL);
    return;
  }
  process->children_can_wait = can_wait;
  bpf_map_update_elem(&slot_by_pid, &event->pid, &event->slot, BPF_ANY);
  if (send_when_due(event, can_wait)) return;
  bpf_map_delete_elem(&slot_by_pid, &event->pid);
  bpf_map_push_elem(&free_slots, &event->slot, 0);
}

// For the last thread of a process. The first is the only other that stays once it has ended.
static __always_inline __u64 cpu_time_of(struct task_struct* task) {
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  return BPF_CORE_READ(task, signal, sum_sched_runtime) + BPF_CORE_READ(task, se.sum_exec_runtime) +
         (leader == task ? 0 : BPF_CORE_READ(leader, se.sum_exec_runtime));
}

static __always_inline void forget_thread(__u32 tid) { bpf_map_delete_elem(&threads, &tid); }

// `new_name` is the name that the task is about to take, or null.
static __always_inline void report_candidate(struct task_struct* task, const char* new_name) {
  if (!settings.report_candidates || !BPF_CORE_READ(task, mm)) return;
  struct lb_process_event event = describe(LB_EVENT_CANDIDATE, task, 0);
  if (!event.pid || (new_name && event.tid != event.pid) || slot_of(task)) return;
  if (new_name) bpf_probe_read_kernel_str(event.comm, sizeof(event.comm), new_name);
  // Userspace also looks for itself from time to time, so one that does not fit is no loss.
  bpf_ringbuf_output(&events, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void handle_fork(struct task_struct* parent, struct task_struct* child) {
  const __u32* slot = BPF_CORE_READ(parent, tgid) == BPF_CORE_READ(child, tgid) ? 0 : slot_of(parent);
  struct lb_process* process = slot ? process_in(*slot) : 0;
  if (!process) return;
  struct lb_process_event event = describe(LB_EVENT_FORK, child, 0);
  event.parent_pid = local_pid(parent);
  event.shares_memory = BPF_CORE_READ(parent, mm) == BPF_CORE_READ(child, mm);
  if (!event.shares_memory) process->has_forked = 1;
  follow(&event, process->children_can_wait);
}

static __always_inline void handle_exec(struct task_struct* task, __u32 former_tid) {
  const struct lb_process* process = process_of(task);
  if (!process) {
    report_candidate(task, 0);
    return;
  }
  forget_thread(former_tid);
  struct lb_process_event event = describe(LB_EVENT_EXEC, task, 0);
  event.cpu_ns = cpu_time_of(task);
  follow(&event, is_put_off(process));
}

static __always_inline void handle_exit(struct task_struct* task) {
  const __u32* slot = slot_of(task);
  struct lb_process* process = slot ? process_in(*slot) : 0;
  // For a short child, each lookup misses the CPU's caches.
  if ((!process || process->has_threads) && known_thread()) {
    flush_usage();
    forget_thread(bpf_get_current_pid_tgid());
  }
  if (!process) return;
  struct lb_process_event event = describe(LB_EVENT_EXIT, task, *slot);
  struct signal_struct* signal = BPF_CORE_READ(task, signal);
  const __u32 all_exiting = BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT;
  if (BPF_CORE_READ(signal, live.counter) == 0) {
    process->frozen = 1;
    // Two threads may both find that they are the last; only one can delete.
    if (bpf_map_delete_elem(&slot_by_pid, &event.pid)) return;
    event.wait_status = all_exiting ? BPF_CORE_READ(signal, group_exit_code) : BPF_CORE_READ(task, exit_code);
    if (event.wait_status & SIGNAL_BITS) report_death(event.slot, event.wait_status & SIGNAL_BITS);
    event.cpu_ns = cpu_time_of(task);
    send_when_due(&event, is_put_off(process));
  } else if (!all_exiting && event.tid == process->anchor_tid) {
    event.kind = LB_EVENT_ANCHOR_EXIT;
    send_now(&event, sizeof(event));
  }
}
