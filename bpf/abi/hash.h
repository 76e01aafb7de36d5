// The hash of stacks and code objects.
#pragma once

#include <linux/types.h>

#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

static inline __attribute__((always_inline)) __u64 mix(__u64 hash, __u64 value) {
  hash = (hash ^ value) * HASH_MULTIPLIER;
  return hash ^ (hash >> 29);
}
