// The counters of each site. A busy site gets a row in each CPU's shard, so that its threads share no cache line.
#pragma once

#include "probes/globals.h"

#define USES_UNTIL_BUSY 4096

MAP(ARRAY, __u32, struct lb_site, SIZED_AT_LOAD, BPF_F_MMAPABLE) sites SEC(".maps");
MAP(ARRAY, __u32, struct lb_site_counters, SIZED_AT_LOAD, BPF_F_MMAPABLE) busy_rows SEC(".maps");
FREE_LIST(LB_BUSY_ROWS) free_rows SEC(".maps");

// Whoever adds a claim and then finds it the only one may give the site a row.
static __always_inline void make_busy(volatile struct lb_site* site) {
  __u32 row = 0;
  __sync_fetch_and_add(&site->claims, 1);
  if (site->claims == 1 && !site->busy_row && !bpf_map_pop_elem(&free_rows, &row)) site->busy_row = row;
  __sync_fetch_and_add(&site->claims, -1);
}

static __always_inline struct lb_site_counters* counters_of(__u32 number) {
  struct lb_site* site = bpf_map_lookup_elem(&sites, &number);
  if (!site) return 0;
  const __u32 row = site->busy_row;
  const __u32 index = current_shard() * LB_BUSY_ROWS + row;
  if (row) return bpf_map_lookup_elem(&busy_rows, &index);
  if (++site->uses % USES_UNTIL_BUSY == 0) make_busy(site);
  return &site->counters;
}

// Counts an allocation or a release, or with negative amounts takes one back.
__noinline int count_at_site(__u32 site, int freed, __s64 bytes, __s64 count) {
  struct lb_site_counters* counters = counters_of(site);
  if (!counters) return 0;
  add(freed ? &counters->freed_bytes : &counters->allocated_bytes, bytes);
  add(freed ? &counters->freed_count : &counters->allocated_count, count);
  return 0;
}
