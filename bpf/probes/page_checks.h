// What a page is for cannot be told as it is allocated. A moment later, the kernel's record of it has its file or, for
// an anonymous page, its address. So each sample is checked then, and put in its view.
#pragma once

#include "probes/file_sites.h"
#include "probes/page_table.h"
#include "probes/watchlist.h"

#define CHECKS_A_RUN 256
// How long a new page may take to be given its owner.
#define SETTLING_NS 1000000000

enum check_outcome { CHECKED_ALL, CHECK_SETTLED, CHECK_PUT_OFF };

struct unchecked_pages {
  __u64 first;  // the address of the kernel's record of the page
  __u64 time_ns;
  __u32 site;
  __u16 order;
  __u16 slot;
};

QUEUE(struct unchecked_pages, SIZED_AT_LOAD) unchecked SEC(".maps");
// The start of each pymalloc arena, by its process and its start divided by its size.
MAP(LRU_HASH, __u64, __u64, SIZED_AT_LOAD, 0) arenas SEC(".maps");

static __always_inline __u64 arena_key(const struct lb_python* python, __u64 address) {
  return mix(address / python->arena_bytes, python->process * HASH_MULTIPLIER);
}

static __always_inline int is_in_arena(const struct lb_python* python, __u64 address) {
  for (int back = 0; back < 2 && python->arena_bytes; back++) {
    const __u64 key = arena_key(python, address - (back ? python->arena_bytes : 0));
    const __u64* start = bpf_map_lookup_elem(&arenas, &key);
    if (start && address - *start < python->arena_bytes) return 1;
  }
  return 0;
}

// Takes a page from the site that touched it, and gives it to another unless that is LB_NO_SITE.
__noinline int reassign_page(__u64 number, __u32 from_site, __u32 view, __u32 site, __u64 file) {
  const struct sampled_page* found = number ? bpf_map_lookup_elem(&pages, &number) : 0;
  if (!found || found->site != from_site) return 0;
  const struct lb_process* owner = open_owner_of(found);
  struct sampled_page page = {};
  if (!owner || !take_page(number, &page)) return 0;
  count_page(&page, 0, -1);
  page.site = site;
  page.view = view;
  page.file = is_in_a_file(&page) ? file : 0;
  page.table = table_of(owner, view)->id;
  if (site != LB_NO_SITE && store_page(number, &page)) count_page(&page, 0, 1);
  return 0;
}

__noinline int reassign_group(__u64 first, __u32 order, __u32 group, __u32 from_site, __u64 view_and_site) {
  return reassign_page(sampled_in(first, order, group, LB_FINEST_PAGE_SHIFT), from_site, view_and_site >> 32,
                       view_and_site, mapping_of(record_of(first)));
}

// A new page among those that were once swapped out shows that they have been freed, which /proc may never show.
__noinline int replace_swapped_sample(__u32 table, __u64 index) {
  for (__u32 place = 0; place < GROUP_PAGES; place++) {
    if (stop_watching(table, (index / GROUP_PAGES * GROUP_PAGES + place) * settings.page_size)) break;
  }
  return 0;
}

__noinline int check_oldest_pages(__u64 began_ns) {
  struct unchecked_pages run = {};
  if (bpf_map_pop_elem(&unchecked, &run)) return CHECKED_ALL;
  const struct lb_process* process = process_in(run.slot);
  const __u64 mapping = mapping_of((struct page*)run.first);
  const __u64 first = page_number(run.first);
  if (!process) return CHECK_SETTLED;
  if (!mapping) {
    const __u64 number = sampled_in(first, run.order, 0, LB_FINEST_PAGE_SHIFT);
    if (run.time_ns + SETTLING_NS < began_ns || !bpf_map_lookup_elem(&pages, &number)) return CHECK_SETTLED;
    bpf_map_push_elem(&unchecked, &run, 0);
    return run.time_ns + SETTLING_NS / 1000 < began_ns ? CHECK_PUT_OFF : CHECKED_ALL;
  }
  __u32 site = LB_NO_SITE;
  __u64 view = LB_SLOT_RESIDENT;
  if (!(mapping & MAPPING_IS_NO_FILE)) {
    view = view_of_file(inode_of(mapping));
    site = file_site(run.slot, view, run.site, (__u64)inode_of(mapping));
  } else if (mapping & MAPPING_IS_ANONYMOUS && has_view(LB_SLOT_RESIDENT)) {
    const __u64 index = index_of((struct page*)run.first);
    if (process->has_swapped) replace_swapped_sample(process->tables[LB_SLOT_RESIDENT].id, index);
    if (!process->arena_site || !is_in_arena(&process->python, index * settings.page_size)) return CHECK_SETTLED;
    site = process->arena_site;
  }
  FOR_EACH_GROUP(group, run.order) reassign_group(first, run.order, group, run.site, view << 32 | site);
  return CHECK_SETTLED;
}

// Returns whether more can be settled now.
static __always_inline int check_pages(void) {
  const __u64 began_ns = bpf_ktime_get_ns();
  __u64 outcomes = 0;
  for (int tried = 0; tried < CHECKS_A_RUN; tried++) {
    const int outcome = check_oldest_pages(began_ns);
    if (outcome == CHECKED_ALL) return 0;
    outcomes |= outcome;
  }
  return (outcomes & CHECK_SETTLED) != 0;
}
