// The table of sampled pages, which the resident, shared and cache views have in common.
#pragma once

#include "probes/coarsening.h"
#include "probes/counters.h"
#include "probes/page_records.h"

#define STRAY_COUNTERS (1 << 15)

struct sampled_page {
  __u32 table;
  __u32 slot;
  __u32 site;
  __u32 maker;  // the kernel's own id of the process
  __u16 shift;  // it stands for 1 << shift pages
  __u16 view;
  __u32 unused;
  __u64 file;  // the kernel's record of its file's pages, or 0
};

MAP(HASH, __u64, struct sampled_page, SIZED_AT_LOAD, 0) pages SEC(".maps");

// A sample that the kernel moves mostly lands on a page that is not sampled itself. These count such strays by their
// group's hash, so that the frees of other groups need no lookups.
__u32 strays[STRAY_COUNTERS] = {};

static __always_inline __u32* strays_near(__u64 number) { return &strays[number / GROUP_PAGES % STRAY_COUNTERS]; }
static __always_inline int may_have_strays(__u64 number) { return shared.stray_pages && *strays_near(number); }

static __always_inline void count_if_stray(__u64 number, int change) {
  if (sampled_in(number, 0, 0, LB_FINEST_PAGE_SHIFT)) return;
  __sync_fetch_and_add(strays_near(number), change);
  add(&shared.stray_pages, change);
}

static __always_inline int is_in_a_file(const struct sampled_page* page) {
  return page->view == LB_SLOT_SHARED || page->view == LB_SLOT_CACHE;
}

static __always_inline struct lb_process* open_owner_of(const struct sampled_page* page) {
  struct lb_process* process = process_in(page->slot);
  return process && table_of(process, page->view)->id == page->table ? process : 0;
}

// Adds a page to the allocated or the freed side of its site, or with a `sign` of -1 takes it off.
static __always_inline void count_page(const struct sampled_page* page, int freed, __s64 sign) {
  const __s64 count = sign * (1LL << page->shift);
  count_at_site(page->site, freed, count * settings.page_size, count * LB_COUNT_ONE);
}

// These two count nothing at the page's site.
static __always_inline int store_page(__u64 number, const struct sampled_page* page) {
  if (bpf_map_update_elem(&pages, &number, page, BPF_NOEXIST)) return 0;
  struct lb_process* owner = open_owner_of(page);
  add((__u64*)&shared.page_room.left, -1);
  if (owner) add((__u64*)&owner->pages.held, 1);
  count_if_stray(number, 1);
  return 1;
}

static __always_inline int take_page(__u64 number, struct sampled_page* page) {
  const struct sampled_page* found = number ? bpf_map_lookup_elem(&pages, &number) : 0;
  if (!found) return 0;
  *page = *found;
  if (bpf_map_delete_elem(&pages, &number)) return 0;
  struct lb_process* owner = open_owner_of(page);
  add((__u64*)&shared.page_room.left, 1);
  if (owner) add((__u64*)&owner->pages.held, -1);
  count_if_stray(number, -1);
  return 1;
}

// The site of a process's anonymous pages may be another's once its table has closed. That of a file's lasts.
static __always_inline int has_its_site(const struct sampled_page* page) {
  return is_in_a_file(page) || open_owner_of(page);
}
