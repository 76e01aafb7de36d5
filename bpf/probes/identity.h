// Which traced process and thread a task is.
#pragma once

#include "abi/point.h"
#include "probes/globals.h"
#include "unwind/walk.h"

#define MAX_PID_NAMESPACE_DEPTH 33

#define LATELY_FREED 16
#define CALLS_TO_FILL_A_BLOCK 32

// As the thread left them when it entered the kernel. Valid once `shared.registers_offset` is known.
static __always_inline const struct pt_regs* user_registers(struct task_struct* task) {
  return BPF_CORE_READ(task, stack) + shared.registers_offset;
}

enum call_state {
  CALL_NONE,
  CALL_AWAITED,  // its return will be seen
  CALL_PASSING,  // a free under --check, which may still be running, or long over
};

// The outermost call of one view's allocators that a thread is in.
struct call {
  __u64 cfa;
  __u64 return_address;
  __u64 caller_fp;
  __u64 size;
  __u64 pointer;
  struct lb_probe probe;
  struct lb_table table;
  struct lb_block old_block;  // what a reallocation took out, to put back if it fails
  __u8 state;
  __u8 wanted;
  __u8 has_old_block;
  __u8 escaped;  // it left by a jump, so its return may never be seen
};

// How a call has ended, or is about to.
struct ending {
  __u64 value;
  __u64 kind;  // an lb_ending_kind
};

// A busy thread flushes its usage in batches, so that threads share no counter at each call.
#define CALLS_FLUSHED_SINGLY 4096
#define CALLS_IN_A_BATCH 64

// What a thread has not yet added to its process's figures.
struct usage {
  __u32 calls;
  __u32 stepped;
  __u32 returns;
  __s32 blocks;
  __u64 unknown_frees;
  __u64 work_ns;
  __u64 last_size;  // of the last block that it added
  __u64 last_period;
};

struct thread {
  __u32 tgid;
  __u32 slot;
  __u64 flushed_calls;
  __u64 walks;
  struct usage unflushed;
  __u64 registers[LB_REGISTERS];
  __u64 arguments[LB_NO_ARGUMENT + 1];
  struct lb_probe probe;
  struct ending ending;
  __u64 label;  // a word to add to the next stack, or 0
  __u64 python_state;
  __u64 fault_address;
  __u32 fault_signal;
  __u32 frees;
  __u64 cache_mark;
  __u64 cache_relinked_ns;  // when it last made a call that can take a block from the middle of glibc's cache
  __u64 lately_freed[LATELY_FREED];
  __u64 block_copy[32];
  __u64 runtime_arguments[LB_NO_ARGUMENT + 1];
  __s32 device;  // the index that it last chose, plus one
  __u32 runtime_calls;
  struct lb_recent_call recent[LB_RECENT_CALLS];
  struct walk_registers frame;  // where a walk for the present event starts
  __u64 syscall_entered_ns;
  __u64 former_break;
  __u64 swap_fault;  // the number of its last page fault that read from swap
  __u64 calls_in_windows;
  __u64 births[CALLS_TO_FILL_A_BLOCK];  // the block that each of its last calls made, or 0
  __u64 objects_made;
  __u64 objects[CALLS_TO_FILL_A_BLOCK];  // the same for Python's objects
  struct call calls[LB_CALL_SLOTS];
};

MAP(HASH, __u32, __u32, LB_MAX_PROCESSES, 0) slot_by_pid SEC(".maps");
MAP(ARRAY, __u32, struct lb_process, LB_MAX_PROCESSES, BPF_F_MMAPABLE) processes SEC(".maps");
FREE_LIST(LB_MAX_PROCESSES) free_slots SEC(".maps");
// By the kernel's own tid, so that the usual lookup needs no translation.
MAP(HASH, __u32, struct thread, SIZED_AT_LOAD, 0) threads SEC(".maps");

// A blank to insert: a thread is too large for the BPF stack. It is plain words, as the skeleton has no `struct
// thread`.
__u64 new_thread[sizeof(struct thread) / sizeof(__u64)] = {};

// The task's id in the tracer's pid namespace, or 0 if the tracer cannot see it.
__noinline int local_id(__u64 task_address) {
  struct task_struct* task = (struct task_struct*)task_address;
  if (!settings.pid_namespace) return BPF_CORE_READ(task, pid);
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const __u32 deepest = BPF_CORE_READ(pid, level);
  const struct upid* numbers = (void*)pid + bpf_core_field_offset(pid->numbers);
  for (__u32 level = 1; level < MAX_PID_NAMESPACE_DEPTH && level <= deepest; level++) {
    struct upid id = {};
    bpf_probe_read_kernel(&id, sizeof(id), numbers + level);
    struct pid_namespace* space = id.ns;
    if (BPF_CORE_READ(space, ns.inum) == settings.pid_namespace) return id.nr;
  }
  return 0;
}

static __always_inline __u32 local_tid(struct task_struct* task) { return local_id((__u64)task); }
static __always_inline __u32 local_pid(struct task_struct* task) {
  return settings.pid_namespace ? local_tid(BPF_CORE_READ(task, group_leader)) : (__u32)BPF_CORE_READ(task, tgid);
}

static __always_inline struct lb_process* process_in(__u32 slot) { return bpf_map_lookup_elem(&processes, &slot); }

static __always_inline void note_ending(struct lb_process* process) {
  const __u64 now = bpf_ktime_get_ns();
  if (!process->ending_ns || now - process->ending_ns > LB_LONGEST_ENDING_NS) process->ending_ns = now;
}

static __always_inline __u32* slot_of(struct task_struct* task) {
  const __u32 pid = local_pid(task);
  return bpf_map_lookup_elem(&slot_by_pid, &pid);
}

// Gives the current thread its state, if its process is traced.
__noinline int adopt_current_thread(void) {
  const __u64 id = bpf_get_current_pid_tgid();
  const __u32 tid = id;
  const __u32* slot = slot_of(current_task());
  struct lb_process* process = slot ? process_in(*slot) : 0;
  if (!process) return 0;
  process->has_threads = 1;
  bpf_map_update_elem(&threads, &tid, new_thread, BPF_ANY);
  struct thread* thread = bpf_map_lookup_elem(&threads, &tid);
  if (!thread) {
    count_loss(LB_LOST_THREAD_TABLE_FULL);
    return 0;
  }
  thread->tgid = id >> 32;
  thread->slot = *slot;
  return 1;
}

static __always_inline struct thread* known_thread(void) {
  const __u64 id = bpf_get_current_pid_tgid();
  const __u32 tid = id;
  struct thread* thread = bpf_map_lookup_elem(&threads, &tid);
  return thread && thread->tgid == id >> 32 ? thread : 0;
}

static __always_inline struct thread* current_thread(void) {
  struct thread* thread = known_thread();
  if (thread) return thread;
  return adopt_current_thread() ? known_thread() : 0;
}

static __always_inline struct call* call_in(struct thread* thread, __u32 view) {
  return &thread->calls[view & (LB_CALL_SLOTS - 1)];
}

static __always_inline const struct lb_table* table_of(const struct lb_process* process, __u64 index) {
  if (index > LB_SLOT_FINDINGS) index = LB_SLOT_FINDINGS;
  // Older verifiers lose the bound when the compiler tests a copy, but understand a mask.
  barrier_var(index);
  return &process->tables[index & (2 * LB_CALL_SLOTS - 1)];
}
