// What the probes and the census both know of pymalloc's pools and the objects in them.
#pragma once

#include "abi/hash.h"

// A pool is aligned to its size, which is the larger from CPython 3.10. All its blocks are of one size.
#define LB_SMALL_POOL_BYTES 4096
#define LB_LARGE_POOL_BYTES 16384
#define LB_POOL_HEADER_BYTES 48
#define LB_POOL_STEP 16
#define LB_POOL_CLASSES 32

// The end of a pool's header.
struct lb_pool_sizes {
  __u32 arena;
  __u32 size_class;
  __u32 next_offset;
  __u32 last_offset;
};

// 0 for what is no pool's header.
static inline __u32 lb_pool_block_bytes(const struct lb_pool_sizes* sizes) {
  return sizes->size_class < LB_POOL_CLASSES ? (sizes->size_class + 1) * LB_POOL_STEP : 0;
}

// A free block, or from 3.14 an object on a free list, has a link where its count of references was. The top 16 bits
// of a count are flags.
static inline int lb_is_reference_count(__u64 word) { return (__u32)word != 0 && (word >> 32 & 0xffff) == 0; }

// No probe sees an object's end, so its block may since hold another. This tells most types apart, and is never 0.
// It takes the lowest bits of the time of an object's birth.
#define LB_TYPE_TAG_MASK 0xffULL
static inline __u8 lb_type_tag(__u64 type) { return (__u8)((mix(0, type) >> 32) % LB_TYPE_TAG_MASK + 1); }

// Sorts objects into 64 classes, so that a window can pass over most.
static inline __u32 lb_object_class(__u8 type_tag, __u64 block_bytes) {
  return mix(type_tag, block_bytes << 8) >> 32 & 63;
}
