// Fills the free lists at the start. Userspace would need a system call for each number.
#pragma once

#include "abi/free_lists.h"
#include "probes/counters.h"
#include "probes/sites.h"

__noinline int push_free_number(__u32 list, __u32 number) {
  if (list == LB_FREE_SLOTS) return (int)bpf_map_push_elem(&free_slots, &number, 0);
  if (list == LB_FREE_SITES) return (int)bpf_map_push_elem(&free_sites, &number, 0);
  return (int)bpf_map_push_elem(&free_rows, &number, 0);
}

// Returns 0 or an errno.
static __always_inline int push_free_numbers(__u32 list, __u32 first, __u32 count) {
  for (__u32 index = 0; index < LB_STOCKED_AT_ONCE && index < count; index++) {
    const int error = push_free_number(list, first + index);
    if (error) return -error;
  }
  return 0;
}
