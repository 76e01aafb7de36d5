// Reads the kernel's record of a physical page, and picks the pages that are sampled.
#pragma once

#include "probes/globals.h"

#define GROUP_PAGES (1 << LB_FINEST_PAGE_SHIFT)
#define MAX_GROUPS 512
#define MAPPING_IS_ANONYMOUS 1
#define MAPPING_IS_NO_FILE 3

enum pageflags { PG_head, PG_swapbacked };

struct page {
  void* mapping;
  unsigned char compound_order;
} KERNEL_TYPE;

struct folio {
  unsigned char _folio_order;  // NOLINT(bugprone-reserved-identifier): the kernel's names
  unsigned long _flags_1;      // NOLINT(bugprone-reserved-identifier)
} KERNEL_TYPE;

static __always_inline __u64 page_number(__u64 record) { return record / bpf_core_type_size(struct page); }
static __always_inline struct page* record_of(__u64 number) {
  return (struct page*)(number * bpf_core_type_size(struct page));
}

static __always_inline __u64 mapping_of(struct page* record) { return (__u64)BPF_CORE_READ(record, mapping); }

// For an anonymous page, its address in pages, unless mremap has moved it. The field has been renamed, but follows the
// mapping in every version.
static __always_inline __u64 index_of(struct page* record) {
  return kernel_word((void*)record + bpf_core_field_offset(record->mapping) + sizeof(void*));
}

// The flags come first in every version, under more than one type.
#define HAS_PAGE_FLAG(record, flag) (kernel_word(record) >> bpf_core_enum_value(enum pageflags, flag) & 1)

static __always_inline __u32 order_of(struct page* record) {
  if (!HAS_PAGE_FLAG(record, PG_head)) return 0;
  struct page* second = record_of(page_number((__u64)record) + 1);
  struct folio* folio = (struct folio*)record;
  if (bpf_core_field_exists(second->compound_order)) return BPF_CORE_READ(second, compound_order);
  if (bpf_core_field_exists(folio->_folio_order)) return BPF_CORE_READ(folio, _folio_order);
  return BPF_CORE_READ(folio, _flags_1) & 0xff;
}

// One page of each aligned group is sampled, so that a huge page is counted exactly and can be split.
// Returns 0 if that page is not in the run, or not in the coarser sample that `shift` asks for.
static __always_inline __u64 sampled_in(__u64 first, __u32 order, __u32 group_index, __u32 shift) {
  const __u64 group = first / GROUP_PAGES + group_index;
  const __u64 hash = mix(mix(0, group), 0);
  const __u64 page = group * GROUP_PAGES + hash % GROUP_PAGES;
  return page - first < 1ULL << order && !((hash & ((1ULL << shift) - 1)) / GROUP_PAGES) ? page : 0;
}

static __always_inline __u32 groups_in(__u32 order) { return ((1ULL << order) + GROUP_PAGES - 1) / GROUP_PAGES; }

#define FOR_EACH_GROUP(group, order) \
  for (__u32 group = 0; (group) < MAX_GROUPS && (group) < groups_in(order); (group)++)
