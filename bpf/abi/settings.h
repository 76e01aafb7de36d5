// What userspace tells the probes.
#pragma once

#include "abi/hidden_pages.h"
#include "abi/tables.h"

// Fixed before loading, so that the verifier drops the code that a setting turns off.
struct lb_settings {
  __u64 min_size;
  __u64 max_size;
  __u64 address_mask;
  __u32 pid_namespace;  // the inode of the tracer's, or 0 if it is the machine's first
  __u32 has_cookies;
  __u32 shard_mask;
  __u32 page_size;
  __u32 check;
  __u32 views;  // a bit for each
  __u32 report_candidates;
  __u32 hooks_system_calls;
  __u32 takes_fingerprints;
  __u32 logs_calls;
  __u32 keeps_peaks;
  __u32 cpus;
  __u32 whole_kernel;  // the kernel view has no target
  __u32 tracer_pid;
  __u32 reads_hidden_pages;
  // The arguments of these tracepoints differ between versions.
  __u32 kmalloc_names_cache;
  __u32 slab_names_cache;
  __u32 percpu_names_site;
};

struct lb_tier_counts {
  __s64 blocks[LB_MAX_TIERS];
} __attribute__((aligned(64)));

// Free entries of a table.
struct lb_room {
  __s64 left;
  __s64 low;  // with fewer, sampling gets coarser
};

// Changed while the probes run.
struct lb_shared {
  struct lb_tier_counts shards[LB_MAX_SHARDS];
  struct lb_room block_room;  // set at each poll, and kept up roughly in between
  struct lb_room page_room;
  struct lb_room kernel_room;
  __u64 lost[LB_LOSS_KINDS] __attribute__((aligned(64)));
  __u64 registers_offset;  // of a thread's user registers in its kernel stack, learnt from the first probe hit
  __u64 first_registers;   // their address at that hit
  __u32 tiers;             // how many maps of blocks exist
  __u32 first_open;        // the tier to try first for a new block
  __u64 stray_pages;       // sampled pages that were moved to a place which is not itself sampled
  __u32 follows_migration;
  __u32 least_kernel_period;  // raised as the table of the kernel's blocks fills
  __u32 has_sampled_kernel;
  struct lb_table whole_kernel;
  struct lb_paging paging;
};
