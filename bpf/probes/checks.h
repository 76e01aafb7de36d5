// --check: remembers the last heap block at each recent address, and tests each free and each reuse against it.
#pragma once

#include "probes/calls.h"
#include "probes/findings.h"

// glibc's per-thread cache takes blocks up to this size, and uses their first two words.
#define MAX_CACHED_BYTES 1032
#define CHECKED_WORDS 32
#define BLOCK_ALIGNMENT 16
#define MAX_INTERIOR_STEPS 256

MAP(LRU_HASH, struct lb_block_key, struct lb_last_block, SIZED_AT_LOAD, 0) last_blocks SEC(".maps");

static __always_inline struct lb_last_block* last_block_at(const struct lb_process* process, __u64 address) {
  const struct lb_block_key key = {address, process->tables[LB_SLOT_HEAP].id};
  return bpf_map_lookup_elem(&last_blocks, &key);
}

static __always_inline struct lb_moment moment_at(__u32 site) {
  return (struct lb_moment){bpf_ktime_get_ns(), site, local_tid(current_task())};
}

// Of the block's body after its second word. It leaves the first in `block_copy`. Returns 0 if it cannot be read.
static __always_inline __u64 checksum_block(struct thread* thread, __u64 address, __u64 size) {
  __u64 bytes = size < 8 ? 8 : size;
  barrier_var(bytes);
  if (bytes > sizeof(thread->block_copy)) bytes = sizeof(thread->block_copy);
  __builtin_memset(thread->block_copy, 0, sizeof(thread->block_copy));
  if (read_user(thread->block_copy, bytes, address)) return 0;
  __u64 sum = 0;
  for (int word = 2; word < CHECKED_WORDS; word++) sum = mix(sum, thread->block_copy[word]);
  return sum | 1;
}

// `at_site` is the stack that came upon the misuse, or LB_NO_SITE.
static __always_inline void report_misuse(const struct thread* thread, enum lb_finding_kind kind, __u64 address,
                                          const struct lb_last_block* past, __u32 at_site) {
  struct lb_finding_event* event = reserve_finding(thread->slot, kind);
  if (!event) return;
  if (at_site != LB_NO_SITE) event->at = moment_at(at_site);
  event->address = address;
  event->function = lb_row_of(&thread->probe);
  if (past) {
    event->size = past->size;
    event->code = (__s64)past->function;
    event->allocated = past->allocated;
    event->freed = past->freed;
  }
  send_finding(event);
}

// Reports a cached block that has changed since it was freed.
__noinline int check_unchanged(__u64 address, __u32 at_site) {
  struct thread* thread = current_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  struct lb_last_block* past = process ? last_block_at(process, address) : 0;
  if (!past || !past->checksum) return 0;
  const __u64 sum = checksum_block(thread, address, past->size);
  // From glibc 2.38, taking an aligned block out of a list rewrites the link in the block before it.
  const int relinked = thread->block_copy[0] != past->link && thread->cache_relinked_ns < past->freed.time_ns;
  // From 2.43, an ending thread hands its cached blocks to the shared lists unseen, and those write in them.
  const int is_own = past->freed.tid == local_tid(current_task());
  if (sum && is_own && (sum != past->checksum || relinked))
    report_misuse(thread, LB_FINDING_WRITE_AFTER_FREE, address, past, at_site);
  past->checksum = 0;
  return 0;
}

__noinline int check_lately_freed(void) {
  const struct thread* thread = current_thread();
  for (int index = 0; thread && index < LATELY_FREED; index++) check_unchanged(thread->lately_freed[index], LB_NO_SITE);
  return 0;
}

// Not inlined, as its caller also walks the stack, and a chain of calls has only 512 bytes for its variables.
__noinline int remember_block(__u32 table, __u64 address, __u64 size, __u32 site, __u32 function) {
  const struct lb_block_key key = {address, table};
  const struct lb_last_block fresh = {.size = size, .allocated = moment_at(site), .function = function};
  bpf_map_update_elem(&last_blocks, &key, &fresh, BPF_ANY);
  return 0;
}

static __always_inline void note_allocation(struct thread* thread, const struct call* call, __u64 address, __u32 site) {
  if (call->probe.operation == LB_OP_ALLOCATE && !(call->probe.flags & LB_PROBE_LEAF))
    thread->cache_relinked_ns = bpf_ktime_get_ns();
  // Only malloc hands a cached block out untouched.
  if (call->probe.flags & LB_PROBE_LEAF && call->probe.count_argument == LB_NO_ARGUMENT) check_unchanged(address, site);
  remember_block(call->table.id, address, call->size, site, call->probe.function);
}

// The size of the live block at an address, at most 2^30; or 0.
__noinline int size_of_block(__u32 table, __u64 address) {
  const struct lb_block_key key = {address, table};
  for (__u32 tier = 0; tier < LB_MAX_TIERS && tier < shared.tiers; tier++) {
    void* blocks = tier_at(tier);
    const struct lb_block* block = blocks ? bpf_map_lookup_elem(blocks, &key) : 0;
    if (block) return block->size >> 30 ? 1 << 30 : (int)block->size;
  }
  return 0;
}

__noinline int is_inside_block(__u32 table, __u64 address) {
  for (__u32 step = 0; step < MAX_INTERIOR_STEPS; step++) {
    const __u64 start = (address & -BLOCK_ALIGNMENT) - (__u64)step * BLOCK_ALIGNMENT;
    const __u32 size = size_of_block(table, start);
    if (size) return address - start < size;
  }
  return 0;
}

// A pointer that is no live block is wrong only if it cannot be one from before the attach.
static __always_inline int classify_unknown(const struct lb_process* process, __u64 address,
                                            const struct lb_last_block* past) {
  if (past && past->freed.time_ns) return LB_FINDING_DOUBLE_FREE;
  for (__u32 view = LB_SLOT_DEVICE; view <= LB_SLOT_PINNED; view++) {
    if (size_of_block(process->tables[view].id, address)) return LB_FINDING_MISMATCHED_FREE;
  }
  const int sure =
      process->sees_every_block || address % 8 || is_inside_block(process->tables[LB_SLOT_HEAP].id, address);
  return sure ? LB_FINDING_INVALID_FREE : -1;
}

// For a free or a reallocation that no other allocator call made. `was_live` tells whether it found a block.
__noinline int check_release(__u64 address, int was_live) {
  struct thread* thread = current_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  struct lb_last_block* past = last_block_at(process, address);
  if (!was_live) {
    const int lost = shared.lost[LB_LOST_BLOCK_TABLE_FULL] || shared.lost[LB_LOST_BLOCK_ESCAPED] ||
                     shared.lost[LB_LOST_BLOCK_UNREADABLE] || shared.lost[LB_LOST_THREAD_TABLE_FULL];
    const int kind = lost || process->probes_overlap ? -1 : classify_unknown(process, address, past);
    if (kind < 0) return 0;
    const __u32 site = site_in(LB_SLOT_FINDINGS);
    // An ending thread frees its cached blocks again, which is the last chance to test them.
    check_unchanged(address, site);
    report_misuse(thread, kind, address, kind == LB_FINDING_DOUBLE_FREE ? past : 0, site);
    return 0;
  }
  if (!past) return 0;
  const __u32 site = site_in(LB_SLOT_FINDINGS);
  const __u32 family = lb_family_of(past->function);
  const __u32 freeing_family = lb_family_of(thread->probe.function);
  if (family && freeing_family && family != freeing_family)
    report_misuse(thread, LB_FINDING_MISMATCHED_FREE, address, past, site);
  past->freed = moment_at(site);
  return 0;
}

// At the return of a free. From 2.34, glibc marks a cached block with a random second word, where the other
// lists leave that word alone or put an address in it.
static __always_inline void note_cached(struct thread* thread, const struct lb_process* process,
                                        const struct call* call) {
  struct lb_last_block* past = last_block_at(process, call->pointer);
  if (!past || !past->freed.time_ns || past->size > MAX_CACHED_BYTES || lb_family_of(past->function) != LB_FAMILY_GLIBC)
    return;
  const __u64 mark = read_word(call->pointer + 8);
  if (mark == call->size || !(mark >> LB_MODULE_SHIFT)) return;
  // Once a block is on a shared list another thread may have it, and write anything. The mark is the same for all.
  if (thread->cache_mark != mark) {
    const int first = !thread->cache_mark;
    if (first) thread->cache_mark = mark;
    if (!first || past->freed.tid != local_tid(current_task())) return;
  }
  past->checksum = checksum_block(thread, call->pointer, past->size);
  past->link = thread->block_copy[0];
  thread->lately_freed[thread->frees++ % LATELY_FREED] = call->pointer;
}
