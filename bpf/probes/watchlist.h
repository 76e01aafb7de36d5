// Samples whose end no probe sees: pages in swap, and mappings. Userspace looks them up in /proc, and takes them off.
#pragma once

#include "probes/blocks.h"

MAP(HASH, struct lb_block_key, struct lb_block, SIZED_AT_LOAD, 0) watchlist SEC(".maps");

// Counts the sample at an address as freed. Returns whether there was one.
__noinline int stop_watching(__u32 table, __u64 address) {
  const struct lb_block_key key = {address, table};
  const struct lb_block* found = bpf_map_lookup_elem(&watchlist, &key);
  if (!found) return 0;
  const struct lb_block block = *found;
  if (bpf_map_delete_elem(&watchlist, &key)) return 0;
  count_block(&block, 1, 1);
  return 1;
}

// The sample has been counted as allocated.
__noinline int watch(__u32 table, __u64 address, __u64 size, __u32 site, __u32 period) {
  const struct lb_block_key key = {address, table};
  const struct lb_block block = {size, bpf_ktime_get_ns(), site, period};
  if (!bpf_map_update_elem(&watchlist, &key, &block, BPF_NOEXIST)) return 0;
  count_loss(LB_LOST_WATCHLIST_FULL);
  count_block(&block, 1, 1);
  return 0;
}
