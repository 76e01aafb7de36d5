// Gives each distinct stack of a table a site, and tells userspace of it once.
#pragma once

#include "probes/python_code.h"

#define NO_SITE (-1)
// A prime, so as not to fall in step with a loop.
#define WALKS_TIMED_AS_ONE 7

MAP(HASH, __u64, __u32, SIZED_AT_LOAD, 0) site_by_hash SEC(".maps");
FREE_LIST(SIZED_AT_LOAD) free_sites SEC(".maps");

// A site is entered only once it has been announced, so a failure here is tried again at the next allocation.
__noinline int create_site(__u32 scratch_index, __u32 has_note) {
  struct scratch* scratch = scratch_at(scratch_index);
  if (!scratch) return NO_SITE;
  struct lb_site_event* event = &scratch->site;
  event->kind = LB_EVENT_SITE;
  event->slot = scratch->slot;
  if (event->stack.depth > scratch->native_depth && !announce_all_code(scratch_index)) {
    count_loss(LB_LOST_STACK_BUFFER_FULL);
    return NO_SITE;
  }
  if (bpf_map_pop_elem(&free_sites, &event->site)) {
    count_loss(LB_LOST_STACK_TABLE_FULL);
    return NO_SITE;
  }
  __u64 size = __builtin_offsetof(struct lb_site_event, stack.frames) + event->stack.depth * sizeof(__u64);
  barrier_var(size);
  if (has_note && size <= sizeof(*event) - sizeof(scratch->note)) {
    bpf_probe_read_kernel((void*)event + size, sizeof(scratch->note), &scratch->note);
    size += sizeof(scratch->note);
  }
  barrier_var(size);
  if (size > sizeof(*event) || send_quietly(event, size)) {
    bpf_map_push_elem(&free_sites, &event->site, 0);
    count_loss(LB_LOST_STACK_BUFFER_FULL);
    return NO_SITE;
  }
  // If another thread wins the race, there are two sites for one stack; userspace merges them by hash.
  bpf_map_update_elem(&site_by_hash, &event->hash, &event->site, BPF_NOEXIST);
  return (int)event->site;
}

// The site of the stack that has been put together in the scratch space, which is then released.
static __always_inline int end_site(struct scratch* scratch, __u32 index, const struct lb_table* table,
                                    __u32 has_note) {
  struct lb_site_event* event = &scratch->site;
  event->table = table->id;
  event->hash = mix(event->hash, (__u64)table->id << 1 | event->stack.complete);
  const __u32* known = bpf_map_lookup_elem(&site_by_hash, &event->hash);
  const int site = known ? (int)*known : create_site(index, has_note);
  release_scratch(scratch);
  return site == NO_SITE ? (int)table->unknown_site : site;
}

// An arena serves whoever comes later, so the stack that happened to ask for it would mislead.
static __always_inline int is_arena(const struct thread* thread, const struct scratch* scratch,
                                    const struct lb_python* python) {
  return thread->label == lb_word(LB_WORD_MARK, LB_MARK_ARENA) && scratch->site.stack.depth > 1 &&
         scratch->site.stack.frames[1] >> LB_MODULE_SHIFT == python->module;
}

static __always_inline void walk_stack(struct scratch* scratch, __u32 index, struct thread* thread,
                                       const struct lb_process* process) {
  struct lb_site_event* event = &scratch->site;
  begin_walk(scratch, thread, process);
  event->stack.complete = walk_frames(index) == WALK_COMPLETE;
  if (is_arena(thread, scratch, &process->python)) {
    event->hash = event->stack.depth = 0;
    event->stack.complete = 1;
    push_frame(event, thread->label);
    scratch->native_depth = 1;
    return;
  }
  scratch->native_depth = event->stack.depth;
  add_python_frames(scratch, index, thread, &process->python);
  if (thread->label && thread->label != lb_word(LB_WORD_MARK, LB_MARK_ARENA)) push_frame(event, thread->label);
}

// The site, in one of its process's tables, of the current thread's stack from `thread->frame` outwards.
__noinline int site_in(__u32 table_index) {
  struct thread* thread = current_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return NO_SITE;
  const struct lb_table table = *table_of(process, table_index);
  const int index = table.id ? claim_scratch() : NO_SCRATCH;
  struct scratch* scratch = scratch_at(index);
  if (!scratch) {
    if (table.id) count_loss(LB_LOST_STACK_NO_SCRATCH);
    return table.id ? (int)table.unknown_site : NO_SITE;
  }
  // Reading the clock twice costs as much as three frames, so of a busy thread's walks only some are timed.
  const __u64 weight = thread->flushed_calls < CALLS_FLUSHED_SINGLY ? 1
                       : thread->walks++ % WALKS_TIMED_AS_ONE       ? 0
                                                                    : WALKS_TIMED_AS_ONE;
  const int is_timed_by_caller = table_index == LB_SLOT_RESIDENT || table_index >= LB_CALL_SLOTS;
  const __u64 start = weight && !is_timed_by_caller ? bpf_ktime_get_ns() : 0;
  walk_stack(scratch, index, thread, process);
  const int site = end_site(scratch, index, &table, 0);
  if (start) thread->unflushed.work_ns += (bpf_ktime_get_ns() - start) * weight;
  return site;
}

// For the callers that time a walk themselves, with the rest of what a sample takes.
static __always_inline void count_sample(struct lb_sampling* sampling, __u64 began_ns) {
  add(&sampling->ns, bpf_ktime_get_ns() - began_ns);
  add(&sampling->count, 1);
}
