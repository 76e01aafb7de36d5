// Settings, loss counters and the event buffer, which every probe uses.
#pragma once

#include "abi/events.h"
#include "abi/settings.h"
#include "probes/kernel_types.h"

// Declares a map whose keys and values are plain bytes to the kernel.
#define MAP(kind, key_type, value_type, entries, flags) \
  struct {                                              \
    __uint(type, BPF_MAP_TYPE_##kind);                  \
    __uint(key_size, sizeof(key_type));                 \
    __uint(value_size, sizeof(value_type));             \
    __uint(max_entries, entries);                       \
    __uint(map_flags, flags);                           \
  }

#define QUEUE(value_type, entries)          \
  struct {                                  \
    __uint(type, BPF_MAP_TYPE_QUEUE);       \
    __uint(value_size, sizeof(value_type)); \
    __uint(max_entries, entries);           \
  }

// A queue of unused numbers. Linux 5.10 has no atomic fetch-and-add with which to count them out.
#define FREE_LIST(entries) QUEUE(__u32, entries)

#define SIZED_AT_LOAD 1

const volatile struct lb_settings settings = {};
struct lb_shared shared SEC(".bss");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, LB_EVENT_BUFFER_BYTES);
} events SEC(".maps");

static __always_inline int has_view(enum lb_view_slot view) { return (int)(settings.views >> view & 1); }
static __always_inline int has_runtime_views(void) { return has_view(LB_SLOT_DEVICE) || has_view(LB_SLOT_PINNED); }
static __always_inline void add(__u64* counter, __u64 amount) { __sync_fetch_and_add(counter, amount); }
static __always_inline void count_loss(enum lb_loss loss) { add(&shared.lost[loss], 1); }
static __always_inline __u32 current_shard(void) {
  return bpf_get_smp_processor_id() & settings.shard_mask & (LB_MAX_SHARDS - 1);
}

// For what can wait for the next poll: waking the tracer would cost the target an interrupt.
static __always_inline long send_quietly(void* event, __u64 size) {
  const int filling = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > LB_EVENT_BUFFER_BYTES / 8;
  return bpf_ringbuf_output(&events, event, size, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline int send_now(void* event, __u64 size) {
  if (!bpf_ringbuf_output(&events, event, size, BPF_RB_FORCE_WAKEUP)) return 1;
  count_loss(LB_LOST_EVENT_BUFFER_FULL);
  return 0;
}
