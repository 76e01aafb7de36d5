// Finds a page in the kernel's tree of a file's pages.
#pragma once

#include "probes/page_records.h"

#define TREE_SLOTS 64
#define TREE_LEVELS 8
// The low bits of an entry tell a page from a node, a link to another slot of the same node, or a mark.
#define ENTRY_KIND 3
#define ENTRY_IS_INTERNAL 2

struct xarray {
  void* xa_head;
} KERNEL_TYPE;

struct xa_node {
  unsigned char shift;
  void* slots[TREE_SLOTS];
} KERNEL_TYPE;

struct address_space {
  struct inode* host;
  struct xarray i_pages;
} KERNEL_TYPE;

// Returns its number, or 0. The file may have gone, so only a page that names it in turn is trusted.
static __always_inline __u64 page_in_file(__u64 file, __u64 index) {
  struct address_space* space = (struct address_space*)file;
  __u64 entry = (__u64)BPF_CORE_READ(space, i_pages.xa_head);
  struct xa_node* node = 0;
  for (__u32 level = 0; level < TREE_LEVELS && (entry & ENTRY_KIND) == ENTRY_IS_INTERNAL; level++) {
    __u64 slot = entry >> 2;
    if (slot >= TREE_SLOTS) {
      node = (struct xa_node*)(entry - ENTRY_IS_INTERNAL);
      slot = (index >> BPF_CORE_READ(node, shift)) % TREE_SLOTS;
    }
    entry = kernel_word((void*)node + bpf_core_field_offset(node->slots) + slot * sizeof(void*));
  }
  struct page* head = (struct page*)entry;
  if (!file || entry & ENTRY_KIND || mapping_of(head) != file) return 0;
  const __u64 offset = index - index_of(head);
  return offset < 1ULL << order_of(head) ? page_number(entry) + offset : 0;
}
