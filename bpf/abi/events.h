// The records that the kernel sends to userspace. Pids and tids are those of the tracer's pid namespace.
#pragma once

#include "abi/unwind.h"

#define LB_EVENT_BUFFER_BYTES (8 << 20)

enum lb_event_kind {
  LB_EVENT_SITE,
  LB_EVENT_FORK,
  LB_EVENT_EXEC,
  LB_EVENT_EXIT,
  LB_EVENT_ANCHOR_EXIT,
  LB_EVENT_CODE_MAPPED,
};

struct lb_stack {
  __u32 depth;
  __u32 complete;
  __u64 frames[LB_MAX_FRAMES];  // only `depth` are sent
};

// A stack seen for the first time.
struct lb_site_event {
  __u32 kind;
  __u32 table;
  __u32 site;
  __u32 slot;
  __u64 hash;
  struct lb_stack stack;
};

struct lb_process_event {
  __u32 kind;
  __u32 pid;
  __u32 tid;
  __u32 slot;
  __u64 time_ns;
  __u32 parent_pid;     // fork
  __u32 shares_memory;  // fork: the child borrows its parent's address space until it execs
  __u32 wait_status;    // exit
  __u32 hold_signal;    // code mapped: the signal sent to stop the thread, or 0
  char comm[16];
};
