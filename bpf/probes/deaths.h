// Notes why a traced process is about to end, and reports it when it does.
#pragma once

#include "probes/checks.h"

#define SIGNALS 32
#define SIGINT 2
#define SIGKILL 9
#define SIGTERM 15
#define SIGCHLD 17
// SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ and SIGSYS.
#define CORE_SIGNALS 0x830009f8
// SIGILL, SIGBUS, SIGFPE and SIGSEGV.
#define FAULT_SIGNALS 0x990
#define SI_KERNEL 0x80
// The kernel passes 0 for a plain send, and 1 for one of its own, in place of a pointer.
#define INFO_FROM_KERNEL 1
#define PID_LIMIT (1 << 22)

// The start of the kernel's siginfo, which is part of its interface.
struct signal_info {
  int number;
  int error;
  int code;
  __u64 fault_address;
};

struct sender_key {
  __u32 table;
  __u32 signal;
};

MAP(LRU_HASH, struct sender_key, struct lb_sender, 4096, 0) senders SEC(".maps");

struct killed_thread {
  __u32 slot;
  __u32 table;  // tells whether the slot is still its process's
};

// Each thread that the kernel has lately killed, by its own tid.
MAP(LRU_HASH, __u32, struct killed_thread, 4096, 0) killed SEC(".maps");

static __always_inline struct signal_info read_signal_info(__u64 address) {
  struct signal_info info = {.code = address == INFO_FROM_KERNEL ? SI_KERNEL : 0};
  if (address > INFO_FROM_KERNEL) bpf_probe_read_kernel(&info, sizeof(info), (void*)address);
  return info;
}

static __always_inline struct lb_process* process_of(struct task_struct* task) {
  const __u32* slot = slot_of(task);
  return slot ? process_in(*slot) : 0;
}

// Runs in the sender.
static __always_inline void handle_signal_sent(__u32 signal, __u64 info, struct task_struct* receiver) {
  // Every exit sends this one, and it ends no process.
  const __u32* slot = signal == SIGCHLD ? 0 : slot_of(receiver);
  struct lb_process* process = slot ? process_in(*slot) : 0;
  if (!process) return;
  if (signal == SIGINT || signal == SIGTERM) note_ending(process);
  if (signal == SIGKILL && info == INFO_FROM_KERNEL) {
    const __u32 tid = BPF_CORE_READ(receiver, pid);
    const struct killed_thread thread = {*slot, process->tables[LB_SLOT_FINDINGS].id};
    bpf_map_update_elem(&killed, &tid, &thread, BPF_ANY);
  }
  const struct sender_key key = {process->tables[LB_SLOT_FINDINGS].id, signal};
  struct lb_sender sender = {};
  if (read_signal_info(info).code <= 0) {
    struct task_struct* task = current_task();
    struct task_struct* leader = BPF_CORE_READ(task, group_leader);
    sender = (struct lb_sender){.known = 1, .pid = local_pid(task), .uid = bpf_get_current_uid_gid()};
    bpf_core_read(sender.comm, sizeof(sender.comm), &leader->comm);
  }
  bpf_map_update_elem(&senders, &key, &sender, BPF_ANY);
}

// Runs in the receiver. Other fatal signals reach every thread as SIGKILL, so no thread's stack is of interest.
static __always_inline void handle_signal_delivered(__u32 signal, __u64 info_address, __u64 action) {
  if (signal >= SIGNALS || !(CORE_SIGNALS >> signal & 1)) return;
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return;
  // Kept apart, as a handler may print a message and then raise the signal again.
  const struct signal_info info = read_signal_info(info_address);
  if (FAULT_SIGNALS >> signal & 1 && info.code > 0) {
    thread->fault_signal = info.code == SI_KERNEL ? 0 : signal;
    thread->fault_address = info.fault_address;
  }
  __u64 handler = 0;
  bpf_probe_read_kernel(&handler, sizeof(handler), (void*)action);
  if (handler || process->death.at.time_ns || !shared.registers_offset) return;

  struct task_struct* task = current_task();
  thread->frame = interrupted_frame(user_registers(task));
  process->death.at = (struct lb_moment){bpf_ktime_get_ns(), site_in(LB_SLOT_FINDINGS), local_tid(task)};
  process->death.signal = signal;
  process->death.has_address = thread->fault_signal == signal;
  process->death.address = thread->fault_address;
  if (settings.check) check_lately_freed();
}

// Before Linux 6.9 and its backports, the tracepoint passes a tid in place of the task. That leads to no process, but
// the kernel has just sent the same thread its SIGKILL.
static __always_inline void handle_oom_victim(__u64 task_or_tid) {
  const __u32 tid = task_or_tid < PID_LIMIT ? task_or_tid : BPF_CORE_READ((struct task_struct*)task_or_tid, pid);
  const struct killed_thread* thread = bpf_map_lookup_elem(&killed, &tid);
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process || process->tables[LB_SLOT_FINDINGS].id != thread->table) return;
  bpf_map_delete_elem(&killed, &tid);
  process->death.out_of_memory = 1;
  // The kernel's reaper is about to free its pages.
  process->frozen = 1;
}

__noinline int report_death(__u32 slot, __u32 signal) {
  const struct lb_process* process = process_in(slot);
  if (!process) return 0;
  const struct lb_death* death = &process->death;
  const int for_memory = death->out_of_memory && signal == SIGKILL;
  struct lb_finding_event* event = reserve_finding(slot, for_memory ? LB_FINDING_OOM_KILL : LB_FINDING_FATAL_SIGNAL);
  if (!event) return 0;
  event->code = signal;
  if (death->signal == signal) {
    event->at = death->at;
    event->address = death->address;
    event->has_address = death->has_address;
  }
  const struct sender_key key = {process->tables[LB_SLOT_FINDINGS].id, signal};
  const struct lb_sender* sender = bpf_map_lookup_elem(&senders, &key);
  if (sender) event->sender = *sender;
  send_finding(event);
  return 0;
}
