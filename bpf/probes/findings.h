// Tells userspace of something that went wrong in the current thread.
#pragma once

#include "probes/sites.h"

// The caller fills in the rest and sends it.
static __always_inline struct lb_finding_event* reserve_finding(__u32 slot, enum lb_finding_kind kind) {
  struct lb_finding_event* event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);
  if (!event) {
    count_loss(LB_LOST_EVENT_BUFFER_FULL);
    return 0;
  }
  __builtin_memset(event, 0, sizeof(*event));
  event->kind = LB_EVENT_FINDING;
  event->slot = slot;
  event->finding = kind;
  return event;
}

// Also walks the stack, from `thread->frame`.
static __always_inline struct lb_finding_event* begin_finding(struct thread* thread, enum lb_finding_kind kind) {
  const __u32 site = site_in(LB_SLOT_FINDINGS);
  struct lb_finding_event* event = reserve_finding(thread->slot, kind);
  if (event) event->at = (struct lb_moment){bpf_ktime_get_ns(), site, local_tid(current_task())};
  return event;
}

static __always_inline void send_finding(struct lb_finding_event* event) {
  bpf_ringbuf_submit(event, BPF_RB_FORCE_WAKEUP);
}
