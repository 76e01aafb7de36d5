// The table of live blocks.
#pragma once

#include "probes/counters.h"
#include "probes/identity.h"
#include "probes/peaks.h"

MAP(ARRAY_OF_MAPS, __u32, __u32, LB_MAX_TIERS, 0) block_tiers SEC(".maps");

// A `sign` of -1 takes back a release.
static __always_inline void count_block(const struct lb_block* block, int freed, __s64 sign) {
  count_at_site(block->site, freed, sign * (__s64)lb_scaled_bytes(block), sign * (__s64)lb_scaled_count(block));
}

__noinline int send_call(__u32 site, __u64 address, __u64 size, __u32 freed) {
  struct lb_call_event event = {LB_EVENT_CALL, site, local_tid(current_task()), freed, bpf_ktime_get_ns(),
                                address,       size};
  // Lines leave half the buffer to the events that the figures depend on.
  if (bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > LB_EVENT_BUFFER_BYTES / 2 || send_quietly(&event, sizeof(event)))
    count_loss(LB_LOST_CALL_LINE);
  return 0;
}

static __always_inline void log_call(__u64 address, const struct lb_block* block, __u32 freed) {
  if (settings.logs_calls) send_call(block->site, address, block->size, freed);
}

static __always_inline void* tier_at(__u32 tier) { return bpf_map_lookup_elem(&block_tiers, &tier); }

static __always_inline void count_in_tier(__u32 tier, __s64 change) {
  add((__u64*)&shared.shards[current_shard()].blocks[tier & (LB_MAX_TIERS - 1)], change);
}

static __always_inline const struct lb_block* find_block(__u32 table, __u64 address) {
  const struct lb_block_key key = {address, table};
  for (__u32 tier = 0; tier < LB_MAX_TIERS && tier < shared.tiers; tier++) {
    void* blocks = tier_at(tier);
    const struct lb_block* block = blocks ? bpf_map_lookup_elem(blocks, &key) : 0;
    if (block) return block;
  }
  return 0;
}

static __always_inline int has_block(__u32 table, __u64 address) { return find_block(table, address) != 0; }

// Removes a block into `taken`, if it is known.
static __noinline int take_block(__u32 table, __u64 address, struct lb_block* taken) {
  const struct lb_block_key key = {address, table};
  for (__u32 tier = 0; tier < LB_MAX_TIERS && tier < shared.tiers; tier++) {
    void* blocks = tier_at(tier);
    const struct lb_block* block = blocks ? bpf_map_lookup_elem(blocks, &key) : 0;
    if (!block) continue;
    *taken = *block;
    if (bpf_map_delete_elem(blocks, &key)) return 0;
    count_in_tier(tier, -1);
    count_block(taken, 1, 1);
    follow_peak(table, taken, -1);
    log_call(address, taken, 1);
    return 1;
  }
  return 0;
}

__noinline int remove_block(__u32 table, __u64 address) {
  struct lb_block block;
  return take_block(table, address, &block);
}

static __noinline int insert_block(__u32 table, __u64 address, const struct lb_block* block) {
  const struct lb_block_key key = {address, table};
  const __u32 tiers = shared.tiers;
  // An address that is handed out again was freed by a way that has no probe. With one tier, inserting finds that.
  if (tiers > 1) remove_block(table, address);
  for (__u32 tried = 0; tried < LB_MAX_TIERS && tried < tiers; tried++) {
    const __u32 tier = (shared.first_open + tried) % tiers;
    void* blocks = tier_at(tier);
    if (!blocks) continue;
    int error = (int)bpf_map_update_elem(blocks, &key, block, BPF_NOEXIST);
    if (error == -EEXIST && remove_block(table, address)) {
      error = (int)bpf_map_update_elem(blocks, &key, block, BPF_NOEXIST);
    }
    if (error) continue;
    count_in_tier(tier, 1);
    return 1;
  }
  count_loss(LB_LOST_BLOCK_TABLE_FULL);
  return 0;
}

static __always_inline int add_block(__u32 table, __u64 address, const struct lb_block* block) {
  if (!insert_block(table, address, block)) return 0;
  count_block(block, 0, 1);
  follow_peak(table, block, 1);
  log_call(address, block, 0);
  return 1;
}

static __always_inline void put_block_back(__u32 table, __u64 address, const struct lb_block* block) {
  if (!insert_block(table, address, block)) return;
  count_block(block, 1, -1);
  follow_peak(table, block, 1);
  log_call(address, block, 0);
}
