// For memory that can outlive its process: what went with the process, which is still shown as its last figures.
#pragma once

#include "probes/globals.h"

// By table << 32 | site.
MAP(LRU_HASH, __u64, struct lb_amount, 16 << 10, 0) freed_at_exit SEC(".maps");

static __always_inline __u32 current_process(void) { return bpf_get_current_pid_tgid() >> 32; }

static __always_inline int is_exiting(__u32 process) {
  struct task_struct* task = current_task();
  return process == current_process() && BPF_CORE_READ(task, flags) & PF_EXITING &&
         BPF_CORE_READ(task, signal, live.counter) == 0;
}

__noinline int note_freed_at_exit(__u32 table, __u32 site, __u64 bytes, __u64 count) {
  const __u64 key = (__u64)table << 32 | site;
  const struct lb_amount nothing = {};
  bpf_map_update_elem(&freed_at_exit, &key, &nothing, BPF_NOEXIST);
  struct lb_amount* amount = bpf_map_lookup_elem(&freed_at_exit, &key);
  if (!amount) return 0;
  add(&amount->bytes, bytes);
  add(&amount->count, count);
  return 0;
}
