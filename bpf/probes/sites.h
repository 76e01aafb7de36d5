// Gives each distinct stack of a table a site, and tells userspace of it once.
#pragma once

#include "probes/stacks.h"

#define NO_SITE (-1)

MAP(HASH, __u64, __u32, SIZED_AT_LOAD, 0) site_by_hash SEC(".maps");
FREE_LIST(SIZED_AT_LOAD) free_sites SEC(".maps");

// A site is entered only once it has been announced, so a failure here is tried again at the next allocation.
__noinline int create_site(__u32 scratch_index) {
  struct scratch* scratch = scratch_at(scratch_index);
  if (!scratch) return NO_SITE;
  struct lb_site_event* event = &scratch->site;
  event->kind = LB_EVENT_SITE;
  event->slot = scratch->slot;
  if (bpf_map_pop_elem(&free_sites, &event->site)) {
    count_loss(LB_LOST_STACK_TABLE_FULL);
    return NO_SITE;
  }
  __u64 size = __builtin_offsetof(struct lb_site_event, stack.frames) + event->stack.depth * sizeof(__u64);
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

// The site of the current thread's stack, from `thread->frame` outwards.
static __always_inline __u32 current_site(const struct thread* thread, const struct lb_process* process,
                                          const struct lb_table* table) {
  const int index = claim_scratch();
  struct scratch* scratch = scratch_at(index);
  if (!scratch) {
    count_loss(LB_LOST_STACK_NO_SCRATCH);
    return table->unknown_site;
  }
  begin_walk(scratch, thread, process);
  struct lb_site_event* event = &scratch->site;
  event->stack.complete = walk_frames(index) == WALK_COMPLETE;
  event->table = table->id;
  event->hash = mix(event->hash, (__u64)table->id << 1 | event->stack.complete);
  const __u32* known = bpf_map_lookup_elem(&site_by_hash, &event->hash);
  const int site = known ? (int)*known : create_site(index);
  release_scratch(scratch);
  return site == NO_SITE ? table->unknown_site : (__u32)site;
}
