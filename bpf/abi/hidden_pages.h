// What the probes must know to read a page through the kernel's own map of all memory.
#pragma once

#include <linux/types.h>

struct lb_paging {
  __u64 last_address;   // the highest that a process can have
  __u64 physical_mask;  // the bits of a page table's entry that hold an address
  __u64 memory_end;     // as a physical address
  // The kernel maps a physical address at (address + addend) | high_bits.
  __u64 addend;
  __u64 high_bits;
  __u32 page_shift;
  __u32 levels;  // of page tables; 0 if hidden pages cannot be read
};
