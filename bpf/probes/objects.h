// Notes who makes each of CPython's small objects. No probe sees their ends: the latest birth in a block owns it, and a
// census tells which blocks are alive.
#pragma once

#include "abi/pools.h"
#include "probes/calls.h"
#include "probes/fingerprints.h"
#include "probes/usage.h"

#define TYPE_OFFSET 8

// The block of a pool in which an object lies.
struct pooled {
  __u64 address;
  __u64 size;  // 0 if it is in no pool, and so is malloc's
};

static __always_inline struct pooled block_around(__u64 object, const struct lb_python* python) {
  const __u64 pool_bytes = python->minor >= 10 ? LB_LARGE_POOL_BYTES : LB_SMALL_POOL_BYTES;
  const __u64 first = (object & -pool_bytes) + LB_POOL_HEADER_BYTES;
  struct lb_pool_sizes sizes = {};
  read_user(&sizes, sizeof(sizes), first - sizeof(sizes));
  const __u64 size = lb_pool_block_bytes(&sizes);
  if (!size || sizes.last_offset + size != pool_bytes || object < first) return (struct pooled){};
  return (struct pooled){object - (object - first) % size, size};
}

// Most objects are dead by now. The others have been filled, and get a fingerprint.
__noinline int look_at_earlier_object(__u64 object) {
  struct thread* thread = known_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  const __u32 table = process->tables[LB_SLOT_PYTHON].id;
  const struct pooled block = block_around(object, &process->python);
  if (!block.size) return 0;
  if (lb_is_reference_count(read_word(object))) return send_fingerprint(table, block.address, object + TYPE_OFFSET);
  thread->unflushed.blocks -= remove_block(table, block.address);
  return 0;
}

// Inlined, as calls may nest only eight deep.
static __always_inline void handle_birth(struct thread* thread, struct lb_process* process, __u64 object) {
  thread->unflushed.calls++;
  if (is_flush_due(thread)) flush_usage();
  const __u32 table = process->tables[LB_SLOT_PYTHON].id;
  if (!table || (process->object_limit.calls ? process->objects_over : process->window_over) ||
      has_frozen(thread, process))
    return;
  __u64* place = &thread->objects[thread->objects_made++ & (CALLS_TO_FILL_A_BLOCK - 1)];
  if (settings.takes_fingerprints && *place && (process->object_limit.calls || process->takes_fingerprints))
    look_at_earlier_object(*place);
  *place = 0;

  const struct pooled pooled = block_around(object, &process->python);
  if (!pooled.size) return;
  const __u8 tag = lb_type_tag(read_word(object + TYPE_OFFSET));
  if (process->object_limit.calls && !(process->sought_objects >> lb_object_class(tag, pooled.size) & 1)) return;
  thread->unflushed.blocks -= remove_block(table, pooled.address);
  const __u32 period = period_of(process, LB_SLOT_PYTHON);
  if (!is_wanted(pooled.size, period)) return;
  struct lb_block block = {.size = pooled.size, .period = period};
  block.born_ns = (bpf_ktime_get_ns() & ~LB_TYPE_TAG_MASK) | tag;
  block.site = site_in(LB_SLOT_PYTHON);
  thread->unflushed.blocks += add_block(table, pooled.address, &block);
  thread->unflushed.last_size = block.size;
  thread->unflushed.last_period = block.period;
  *place = object;
}
