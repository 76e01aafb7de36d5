// The state that the kernel keeps: processes, live blocks and counters by stack.
#pragma once

#include "abi/probe.h"
#include "abi/python.h"

// Counters that change at every call are split by CPU into at most this many shards.
#define LB_MAX_SHARDS 256
// So many sites at once can have counters in every shard. Row 0 stands for none.
#define LB_BUSY_ROWS 2048
#define LB_MAX_PROCESSES 8192
// Live blocks go in a series of ever larger hash maps, so that memory follows need.
#define LB_MAX_TIERS 8
#define LB_FINEST_PAGE_SHIFT 4
// Counts of blocks are fixed-point, as a sample stands for a fractional number of blocks.
#define LB_COUNT_ONE 256

// After the views' tables comes one that counts nothing, and only names the stacks of findings.
#define LB_SLOT_FINDINGS LB_VIEW_SLOTS

// One view of one process. Ids are never reused, so blocks of a finished table can be swept away at leisure.
struct lb_table {
  __u32 id;            // 0 while the view is off
  __u32 unknown_site;  // takes the blocks whose own stack was lost
  __u32 period;        // the mean bytes between samples, 0 for exact; for pages, one in 1 << period is sampled
  __u32 unused;
};

struct lb_sampling {
  __u64 count;
  __u64 ns;
};

struct lb_cost {
  __u64 calls;
  __u64 stepped;
  __u64 returns;
  __u64 work_ns;
  // Apart, as a budget thins each kind by what it alone costs.
  struct lb_sampling pages;  // and the kernel's blocks
  struct lb_sampling mappings;
};

// A window ends when its process's cost has reached either. With no calls, it has no end.
struct lb_limit {
  __u64 calls;
  __u64 work_ns;  // as a call's cost is only guessed at first
};

// One process's part of a table that all share.
struct lb_share {
  __s64 held;
  __s64 coarsened_at;  // the room that was left when its sampling was last made coarser, or 0
};

// When something happened, on which stack and in which thread. The time is 0 if it is not known.
struct lb_moment {
  __u64 time_ns;
  __u32 site;
  __u32 tid;
};

// What is known of why a process is ending.
struct lb_death {
  struct lb_moment at;
  __u64 address;
  __u32 signal;
  __u16 has_address;
  __u16 out_of_memory;
};

// A process that still runs so long after it began to end was not ending after all.
#define LB_LONGEST_ENDING_NS 60000000000ULL

// A process takes a fresh slot at each fork and exec, so that a slot never describes the wrong program.
struct lb_process {
  struct lb_table tables[LB_SLOT_FINDINGS + 1];
  // Changed at random with the process's code ranges, which empties its share of the rule cache.
  __u64 code_salt;
  // While the two counts differ, code was mapped in [fresh_start, fresh_end) that userspace has not looked at.
  __u32 code_mapped;
  __u32 code_seen;
  __u64 fresh_start;
  __u64 fresh_end;
  // With no hook on system calls: the size of its code as last seen, and a count of mappings that may come to hold
  // more.
  __u64 code_bytes;
  __u64 possible_code_ranges;
  __u32 hold;        // stop the thread that maps code; the tracer is its ptracer
  __u32 anchor_tid;  // the thread that the probes are attached through
  __u32 frozen;      // the process is ending, so its tables keep what they hold
  __u64 ending_ns;   // when it was told to stop or began to exit; or 0
  __u64 steps;
  struct lb_limit limit;
  __u64 sizes_passed_over;  // in this window, a bit for each lb_size_class
  __u32 window_over;        // the call limit was reached, so calls are ignored until the next window
  __u32 takes_fingerprints;
  // The same three for a window on Python's objects alone. It is open while it has a limit.
  struct lb_limit object_limit;
  __u64 sought_objects;  // a bit for each lb_object_class
  __u32 objects_over;
  __u32 children_can_wait;  // they would get no allocator probes, so their events do not wake the tracer
  __u32 has_forked;
  __u32 has_threads;  // in the table of threads
  __u32 has_tensors;  // so a block that is freed may be in that table too
  __u32 frozen_by_python;
  __u32 shutdown_reported;
  __u32 has_called_exit;
  __u32 sees_every_block;  // so a pointer that is not known was never allocated
  __u32 probes_overlap;    // a call may have been seen twice
  struct lb_death death;
  __u32 arena_site;        // takes the resident pages of pymalloc's arenas; or 0
  __u32 least_period;      // of its sampled views, once it has crowded the table of blocks
  __u32 least_page_shift;  // the same for pages
  __u32 mapping_shift;     // a budget leaves one in 1 << this of the mappings that would be sampled
  __u32 has_swapped;       // so some of its sampled pages are known only by their address
  __u32 recent_mappings;   // of the kinds that are sampled, in the second that began at:
  __u64 recent_mappings_ns;
  struct lb_python python;
  // On cache lines of their own, as the rest is read at every call.
  struct lb_cost cost __attribute__((aligned(64)));
  // Frees of blocks that are in no table: older than the trace, or not sampled.
  __u64 unknown_frees;
  __u64 unknown_device_frees;
  struct lb_share blocks;
  struct lb_share pages;
};

struct lb_block_key {
  __u64 address;
  __u64 table;
};

struct lb_block {
  __u64 size;
  __u64 born_ns;
  __u32 site;
  __u32 period;
};

struct lb_kernel_block {
  struct lb_block block;
  __u32 maker;  // the kernel's own id of the process
  __u32 table;
};

struct lb_amount {
  __u64 bytes;
  __u64 count;
};

// What --check remembers of the last block at an address.
struct lb_last_block {
  __u64 size;
  struct lb_moment allocated;
  struct lb_moment freed;
  __u64 checksum;  // while it lies in glibc's cache; else 0
  __u64 link;      // its first word there
  __u64 function;  // that allocated it
};

struct lb_site_counters {
  __u64 allocated_bytes;
  __u64 allocated_count;
  __u64 freed_bytes;
  __u64 freed_count;
};

// A site is one stack of one table. Its figures are the sum of its own counters and those of its row in each shard.
struct lb_site {
  struct lb_site_counters counters;
  __u32 claims;
  __u16 busy_row;
  __u16 uses;  // roughly, as threads race for it
};

struct lb_table_peak {
  __s64 live_bytes;
  __s64 peak_bytes;
  __u64 peak_ns;
};

// At its table's peak, a site held what it has saved; or what it holds now, if it saved that for a lower peak.
struct lb_site_peak {
  __s64 live_bytes;
  __s64 saved_bytes;
  __s32 live_count;
  __s32 saved_count;
  __s64 saved_for;  // the size of that peak
};

enum lb_loss {
  LB_LOST_BLOCK_TABLE_FULL,
  LB_LOST_BLOCK_UNREADABLE,
  LB_LOST_BLOCK_ESCAPED,
  LB_LOST_PAGE_TABLE_FULL,
  LB_LOST_THREAD_TABLE_FULL,
  LB_LOST_STACK_TABLE_FULL,
  LB_LOST_STACK_BUFFER_FULL,
  LB_LOST_STACK_NO_SCRATCH,
  LB_LOST_PROCESS_TABLE_FULL,
  LB_LOST_EVENT_BUFFER_FULL,
  LB_LOST_KERNEL_TABLE_FULL,
  LB_LOST_WATCHLIST_FULL,
  LB_LOST_SHARED_PAGE,
  LB_LOST_CALL_LINE,
  LB_LOSS_KINDS,
};

// A block is sampled with chance min(1, size / period), and then stands for what this scales it to.
static inline __u64 lb_scaled_bytes(const struct lb_block* block) {
  return block->size < block->period ? block->period : block->size;
}

static inline __u64 lb_scaled_count(const struct lb_block* block) {
  if (block->size >= block->period) return LB_COUNT_ONE;
  return (__u64)block->period * LB_COUNT_ONE / (block->size ? block->size : 1);
}
