// The most that a table has held, and what each of its sites held then.
#pragma once

#include "probes/globals.h"

// Userspace adds the tables whose peaks it wants.
MAP(HASH, __u32, struct lb_table_peak, SIZED_AT_LOAD, 0) table_peaks SEC(".maps");
MAP(ARRAY, __u32, struct lb_site_peak, SIZED_AT_LOAD, BPF_F_MMAPABLE) site_peaks SEC(".maps");

// A new peak touches no other site. Each saves its own figures at its first change after one.
__noinline int move_level(__u32 table, __u32 number, __s64 bytes, __s32 count) {
  struct lb_table_peak* whole = bpf_map_lookup_elem(&table_peaks, &table);
  struct lb_site_peak* site = bpf_map_lookup_elem(&site_peaks, &number);
  if (!whole || !site) return 0;
  const __s64 peak = whole->peak_bytes;
  if (site->saved_for != peak) {
    site->saved_bytes = site->live_bytes;
    site->saved_count = site->live_count;
    site->saved_for = peak;
  }
  __sync_fetch_and_add(&site->live_bytes, bytes);
  __sync_fetch_and_add(&site->live_count, count);
  __sync_fetch_and_add(&whole->live_bytes, bytes);
  const __s64 level = *(volatile __s64*)&whole->live_bytes;
  if (level <= whole->peak_bytes) return 0;
  whole->peak_bytes = level;
  whole->peak_ns = bpf_ktime_get_ns();
  return 0;
}

// `sign` is 1 for a block that enters the table, and -1 for one that leaves.
static __always_inline void follow_peak(__u32 table, const struct lb_block* block, __s32 sign) {
  if (settings.keeps_peaks) move_level(table, block->site, sign * (__s64)block->size, sign);
}
