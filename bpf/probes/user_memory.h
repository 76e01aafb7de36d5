// Reads the current process's memory, and brings no page in. A read that fails has a result other than 0.
#pragma once

#include "probes/hidden_pages.h"
#include "unwind/cpu.h"

// Reads a hidden page only if all the bytes lie in it. If it fails, it gives zeros.
static __always_inline long read_user(void* to, __u32 size, __u64 address) {
  const long failed = bpf_probe_read_user(to, size, (void*)address);
  return failed && settings.reads_hidden_pages ? read_hidden(to, size, address) : failed;
}

// For up to `limit` bytes, a page at most, which may lie in two pages. The verifier cannot tell that the parts add up
// to `size`, so `to` must have room for twice `limit`.
static __always_inline long read_user_across(void* to, __u64 size, __u64 limit, __u64 address) {
  barrier_var(size);
  if (size > limit) return -1;
  const long failed = bpf_probe_read_user(to, size, (void*)address);
  if (!failed || !settings.reads_hidden_pages) return failed;
  __u64 first = SMALLEST_PAGE - address % SMALLEST_PAGE;
  if (first > size) first = size;
  __u64 second = size - first;
  barrier_var(first);
  barrier_var(second);
  if (first > limit || second > limit || read_hidden(to, first, address)) return -1;
  return second ? read_user(to + first, second, address + first) : 0;
}

__noinline __u64 read_hidden_word(__u64 address) {
  const __u32 skipped_bits = address % 8 * 8;
  __u64 word = 0;
  if (read_hidden(&word, sizeof(word), address & ~7ULL) || !skipped_bits) return word;
  const __u64 low = word >> skipped_bits;
  return read_user(&word, sizeof(word), (address | 7) + 1) ? 0 : low | word << (64 - skipped_bits);
}

static __always_inline __u64 read_word(__u64 address) {
  __u64 word = 0;
  const long failed = bpf_probe_read_user(&word, sizeof(word), (void*)address);
  return failed && settings.reads_hidden_pages ? read_hidden_word(address) : word;
}
