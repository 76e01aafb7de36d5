// NUMA balancing hides pages from their process, to learn from the faults who uses them. A probe cannot take a fault,
// and an outer frame or a function's name may never be touched again. So such a page is found in the page tables.
#pragma once

#include "probes/globals.h"

#define MAX_TABLE_LEVELS 5

#if defined(__TARGET_ARCH_arm64)

static __always_inline int is_table(__u64 entry) { return (entry & 3) == 3; }

// It has lost its valid bit, but unlike a swap entry has kept a small page's type bit, or a huge one's "not global".
// Before Linux 6.10 that is also a low bit of a swap entry's page number, which for a huge page is aligned.
static __always_inline int is_hidden(__u64 entry, __u32 level) {
  return level == 0 ? (entry & 3) == 2 : (entry & 0x803) == 0x800;
}

static __always_inline __u64 hidden_frame(__u64 entry) { return entry; }

#else

// Present, and no huge page.
static __always_inline int is_table(__u64 entry) { return (entry & 0x81) == 1; }

// Not present, but with the "global" bit, which no swap entry has.
static __always_inline int is_hidden(__u64 entry, __attribute__((unused)) __u32 level) {
  return (entry & 0x101) == 0x100;
}

// The address is inverted, so that a CPU cannot speculate on it.
static __always_inline __u64 hidden_frame(__u64 entry) { return ~entry; }

#endif

// Read afresh at each use, as copies would take more of the stack than the deepest chain of calls has left.
#define PAGING ((volatile struct lb_paging*)&shared.paging)

// 0 beyond the end of memory: a table that is freed during the walk can hold anything, and a device must not be read.
static __always_inline __u64 mapped_by_kernel(__u64 entry, __u64 shift) {
  const __u64 physical = (entry & PAGING->physical_mask) >> shift << shift;
  return physical < PAGING->memory_end ? (physical + PAGING->addend) | PAGING->high_bits : 0;
}

// The kernel's address for these bytes of the current process, or 0 unless they all lie in one hidden page.
__noinline __u64 find_hidden(__u64 address, __u64 size) {
  if (!settings.reads_hidden_pages || address > PAGING->last_address) return 0;
  struct task_struct* task = current_task();
  __u64 table = (__u64)BPF_CORE_READ(task, mm, pgd);
#pragma nounroll
  for (__s64 level = MAX_TABLE_LEVELS - 1; level >= 0; level--) {
    if (level >= PAGING->levels) continue;
    const __u64 shift = PAGING->page_shift + level * (PAGING->page_shift - 3);
    const __u64 entry = kernel_word((__u64*)table + (address >> shift & (settings.page_size / 8 - 1)));
    if (level <= 1 && is_hidden(entry, level)) {
      const __u64 offset = address - (address >> shift << shift);
      const __u64 page = mapped_by_kernel(hidden_frame(entry), shift);
      return !page || (offset + size - 1) >> shift ? 0 : page + offset;
    }
    if (!is_table(entry)) break;
    table = mapped_by_kernel(entry, PAGING->page_shift);
  }
  return 0;
}

// Fails, as the helpers do, with zeros and a result other than 0.
static __always_inline long read_hidden(void* to, __u32 size, __u64 address) {
  const __u64 found = find_hidden(address, size);
  // No lock is held, so the page may have moved meanwhile, and its place may be another process's.
  if (found && !bpf_probe_read_kernel(to, size, (void*)found) && find_hidden(address, size) == found) return 0;
  return bpf_probe_read_user(to, size, (void*)address);
}

// Userspace gives the addresses of three of the kernel's variables, and a hidden word of its own that holds its
// address.
static __always_inline int learn_paging(__u64 map_symbol, __u64 mask_symbol, __u64 end_symbol, __u64 test_address) {
  struct lb_paging* paging = &shared.paging;
#if defined(__TARGET_ARCH_arm64)
  paging->addend = -kernel_word((void*)map_symbol);
#else
  paging->addend = kernel_word((void*)map_symbol);
#endif
  if (mask_symbol) paging->physical_mask &= kernel_word((void*)mask_symbol);
  paging->memory_end = kernel_word((void*)end_symbol) * settings.page_size;
  // Beyond 48 bits, arm64 keeps part of an address elsewhere in an entry.
  if (paging->memory_end > paging->physical_mask + 1) return 0;
  return kernel_word((void*)find_hidden(test_address, sizeof(__u64))) == test_address;
}
