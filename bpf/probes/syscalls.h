// Watches the system calls that change a traced process's mappings, for the mapped view and the hold.
// Every system call on the machine then comes here, so the first test must reject nearly all.
#pragma once

#include "probes/lifecycle.h"
#include "probes/ranges.h"

#define MREMAP_DONTUNMAP 0x4

static __always_inline int takes_ranges_away(__u64 number) {
  return number == SYSCALL_MUNMAP || number == SYSCALL_MREMAP || number == SYSCALL_BRK;
}

static __always_inline __u64 whole_pages(__u64 length) {
  return (length + settings.page_size - 1) & ~(__u64)(settings.page_size - 1);
}

// Another thread may be given the freed addresses, and report that, before this call returns. The time tells them
// apart.
static __always_inline void handle_syscall_entry(__u64 number) {
  struct thread* thread = takes_ranges_away(number) ? current_thread() : 0;
  if (!thread) return;
  struct task_struct* task = current_task();
  thread->syscall_entered_ns = bpf_ktime_get_ns();
  thread->former_break = BPF_CORE_READ(task, mm, brk);
}

// The site for a new range, unless it is an allocator that asks for it.
__noinline int site_of_mapping(__u64 length, int shared_memory) {
  struct thread* thread = current_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process || length < settings.min_size || length > settings.max_size) return NO_SITE;
  for (__u32 view = 0; view < LB_CALL_SLOTS; view++) {
    if (view != LB_SLOT_POOL && view != LB_SLOT_PYTHON && frames_inside_call(view)) return NO_SITE;
  }
  thread->label = length == process->python.arena_bytes && !shared_memory ? lb_word(LB_WORD_MARK, LB_MARK_ARENA) : 0;
  const int site = site_in(LB_SLOT_MAPPED);
  thread->label = 0;
  return site;
}

// Fills in the ranges, and returns whether the new one is anonymous memory.
static __always_inline int describe_ranges(struct lb_mapping_event* event, const struct thread* thread,
                                           const struct pt_regs* registers, __u64 number, __u64 result) {
  const __u64 length = whole_pages(READ_REGISTER(registers, SYSCALL_ARGUMENT_1));
  const __u64 flags = READ_REGISTER(registers, SYSCALL_ARGUMENT_3);
  if (number == SYSCALL_MMAP) {
    event->start = result;
    event->length = length;
    return (flags & MAP_ANONYMOUS) != 0;
  }
  // The call began before the thread was traced.
  if (!thread->syscall_entered_ns) return 0;
  if (number == SYSCALL_BRK) {
    event->start = thread->former_break;
    event->length = result > event->start ? result - event->start : 0;
    event->old_start = result;
    event->old_length = result < event->start ? event->start - result : 0;
    return 1;
  }
  event->old_start = READ_REGISTER(registers, SYSCALL_ARGUMENT_0);
  event->old_length = number == SYSCALL_MREMAP && flags & MREMAP_DONTUNMAP ? 0 : length;
  if (number == SYSCALL_MUNMAP) return 0;
  event->moved = 1;
  event->start = result;
  event->length = whole_pages(READ_REGISTER(registers, SYSCALL_ARGUMENT_2));
  return 1;
}

static __always_inline void handle_syscall_exit(const struct pt_regs* registers, __u64 result) {
  const __u64 number = READ_REGISTER(registers, REGISTER_SYSCALL_NUMBER);
  if ((number != SYSCALL_MMAP && !takes_ranges_away(number)) || result >= (__u64)-MAX_ERRNO) return;
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return;

  struct lb_mapping_event event = {.kind = LB_EVENT_MAPPING,
                                   .table = process->tables[LB_SLOT_MAPPED].id,
                                   .site = LB_NO_SITE,
                                   .entered_ns = thread->syscall_entered_ns,
                                   .returned_ns = bpf_ktime_get_ns()};
  const int anonymous = describe_ranges(&event, thread, registers, number, result);
  if (has_view(LB_SLOT_MAPPED) && event.table && !process->window_over && (event.length || event.old_length) &&
      !is_shutting_down(process)) {
    thread->frame = interrupted_frame(registers);
    if (anonymous && event.length) {
      event.site = site_of_mapping(event.length, READ_REGISTER(registers, SYSCALL_ARGUMENT_3) & MAP_SHARED);
    }
    if (send_quietly(&event, sizeof(event))) count_loss(LB_LOST_EVENT_BUFFER_FULL);
    flush_usage();
  }
  if (number == SYSCALL_MMAP && READ_REGISTER(registers, SYSCALL_ARGUMENT_2) & PROT_EXEC) {
    mark_fresh(process, result, result + event.length);
    report_and_hold(LB_EVENT_CODE_MAPPED, thread->slot, !anonymous && process->hold);
  }
}
