// Tells a block from a later one at the same address, by hashes of its first words.
#pragma once

#include "abi/hash.h"

#define LB_FINGERPRINT_WORDS 16

struct lb_fingerprint {
  __u32 whole;
  __u32 data;  // without what looks like pointers, as a container's links change while the block stays
};

// `words` has zeros past the block's end.
static inline __attribute__((always_inline)) struct lb_fingerprint lb_fingerprint_of(const __u64* words) {
  const __u64 lowest_heap = 1 << 22;
  const __u64 never_in_a_pointer = 0xffff000000000007ULL;
  __u64 whole = 0;
  __u64 data = 0;
  for (int index = 0; index < LB_FINGERPRINT_WORDS; index++) {
    const __u64 word = words[index];
    whole = mix(whole, word);
    data = mix(data, word < lowest_heap || word & never_in_a_pointer ? word : 0);
  }
  const struct lb_fingerprint fingerprint = {(__u32)whole, (__u32)data};
  return fingerprint;
}

// How much of a block that is read: whole words, all of which the program asked for.
static inline __attribute__((always_inline)) __u64 lb_fingerprint_bytes(__u64 size) {
  const __u64 most = LB_FINGERPRINT_WORDS * sizeof(__u64);
  return size < most ? size & ~7ULL : most;
}

// Sorts requested sizes into 64 classes, so that a window can pass over some.
static inline __attribute__((always_inline)) __u32 lb_size_class(__u64 size) {
  if (size < 1024) return size / 32;
  return size < 32 << 10 ? 31 + size / 1024 : 63;
}
