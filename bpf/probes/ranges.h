// Notices new code, pymalloc's arenas and mappings that may pile up, as the kernel picks addresses for a mapping, which
// other system calls never do.
#pragma once

#include "probes/mapping_samples.h"
#include "probes/page_checks.h"
#include "probes/process_events.h"

#define MAX_ERRNO 4095
#define MOST_ARENAS_REPLACED 4096

// Stacks do not use what is known of [start, end) until userspace has read the process's mappings again.
static __always_inline void mark_fresh(struct lb_process* process, __u64 start, __u64 end) {
  const int first = process->code_mapped == process->code_seen || process->fresh_start == process->fresh_end;
  if (first || (start < end && start < process->fresh_start)) process->fresh_start = start;
  if (first || (start < end && end > process->fresh_end)) process->fresh_end = end;
  __sync_fetch_and_add(&process->code_mapped, 1);
  process->code_salt = mix(process->code_salt, start);
}

// A loader first takes one range for a whole library, and then maps the code into it at fixed addresses, unseen.
// Code that has been unloaded shows in the size of all code, which is thus checked before its place can be used again.
static __always_inline void watch_for_code(__u32 slot, struct lb_process* process, const struct pt_regs* registers,
                                           __u64 start, __u64 end) {
  const __u64 protection = READ_REGISTER(registers, SYSCALL_ARGUMENT_2);
  const __u64 flags = READ_REGISTER(registers, SYSCALL_ARGUMENT_3);
  const int is_code = protection & PROT_EXEC || flags & MAP_DENYWRITE;
  const int may_be_code = is_code || !(flags & MAP_SHARED || (flags & MAP_ANONYMOUS && protection & PROT_WRITE));
  if (may_be_code) add(&process->possible_code_ranges, 1);

  struct task_struct* task = current_task();
  const __u64 code_bytes = BPF_CORE_READ(task, mm, exec_vm) * settings.page_size;
  const int changed = is_code || code_bytes != process->code_bytes;
  const int reported = process->code_mapped != process->code_seen;
  if (!changed && !(reported && may_be_code)) return;
  process->code_bytes = code_bytes;
  mark_fresh(process, start, may_be_code ? end : start);
  if ((is_code || !reported) && !is_put_off(process)) report_and_hold(LB_EVENT_CODE_MAPPED, slot, 0);
}

__noinline int forget_arena_in(__u32 slot, __u64 start, __u64 end, __u32 index) {
  const struct lb_process* process = process_in(slot);
  if (!process) return 0;
  const __u64 size = process->python.arena_bytes;
  // The first to try begins below the range, and may reach into it.
  const __u64 address = start - size + index * size;
  const __u64 key = arena_key(&process->python, address);
  const __u64* arena = bpf_map_lookup_elem(&arenas, &key);
  if (arena && (*arena < end) && *arena + size > start) bpf_map_delete_elem(&arenas, &key);
  return address < end;
}

// Nothing else in an interpreter maps private memory of just an arena's size: malloc adds a page for its header.
// An arena is known to be gone once its addresses are given out again.
static __always_inline void watch_for_arenas(__u32 slot, const struct lb_python* python, __u64 flags, __u64 start,
                                             __u64 end) {
  for (__u32 index = 0; index < MOST_ARENAS_REPLACED && forget_arena_in(slot, start, end, index); index++) {
  }
  if (end - start != python->arena_bytes || flags != (MAP_PRIVATE | MAP_ANONYMOUS)) return;
  const __u64 key = arena_key(python, start);
  bpf_map_update_elem(&arenas, &key, &start, BPF_ANY);
}

static __always_inline void handle_range_chosen(__u64 start, const struct vm_unmapped_area_info* request) {
  struct task_struct* task = current_task();
  const __u32* found = start < (__u64)-MAX_ERRNO ? slot_of(task) : 0;
  if (!found || !shared.registers_offset) return;
  const __u32 slot = *found;
  struct lb_process* process = process_in(slot);
  if (!process) return;
  const __u64 end = start + BPF_CORE_READ(request, length);
  const struct pt_regs* registers = user_registers(task);
  const int is_mmap = READ_REGISTER(registers, REGISTER_SYSCALL_NUMBER) == SYSCALL_MMAP;
  if (is_mmap && !settings.hooks_system_calls) watch_for_code(slot, process, registers, start, end);
  if (is_mmap && has_view(LB_SLOT_MAPPINGS)) sample_mapping(process, registers, start, end);
  if (has_view(LB_SLOT_RESIDENT) && process->python.arena_bytes) {
    watch_for_arenas(slot, &process->python, is_mmap ? READ_REGISTER(registers, SYSCALL_ARGUMENT_3) : 0, start, end);
  }
}
