// Each view that probes feed has a slot in a process's state. Nothing outside the BPF source knows these numbers.
#pragma once

#include <linux/types.h>

enum lb_view_slot {
  LB_SLOT_HEAP,
  LB_SLOT_MAPPED,
  LB_SLOT_RESIDENT,
  LB_SLOT_PYTHON,
  LB_SLOT_TENSOR,
  LB_SLOT_DEVICE,
  LB_SLOT_PINNED,
  LB_SLOT_POOL,
  LB_SLOT_SHARED,
  LB_SLOT_CACHE,
  LB_SLOT_KERNEL,
  LB_SLOT_MAPPINGS,
  LB_VIEW_SLOTS,
};

// Only so many of the first slots can be fed by calls of a target's functions.
#define LB_CALL_SLOTS 8

#ifndef __cplusplus
// The probes bound a slot with a mask, under which any other count would make two views share a slot.
_Static_assert((LB_CALL_SLOTS & (LB_CALL_SLOTS - 1)) == 0, "pad LB_CALL_SLOTS to a power of two");
_Static_assert(LB_VIEW_SLOTS < 2 * LB_CALL_SLOTS, "widen the mask in table_of");
#endif

// The other views see few enough calls to count them all.
static inline int lb_is_sampled(__u32 slot) {
  return slot == LB_SLOT_HEAP || slot == LB_SLOT_PYTHON || slot == LB_SLOT_POOL || slot == LB_SLOT_KERNEL;
}
