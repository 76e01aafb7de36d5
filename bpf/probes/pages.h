// The resident view: a sample of the physical pages that traced processes take, by the stack that first touched each.
// Every process on the machine comes here, so a page is first judged by its address alone.
#pragma once

#include "probes/blocks.h"
#include "probes/coarsening.h"
#include "probes/sites.h"

#define GFP_MOVABLE 0x08
#define GFP_ZERO 0x100
#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define MAPPING_IS_ANONYMOUS 1
#define GROUP_PAGES (1 << LB_FINEST_PAGE_SHIFT)
#define MAX_GROUPS 512
#define CHECKS_A_RUN 256
// How long a new page may take to be given its owner.
#define SETTLING_NS 1000000000

enum check_outcome { CHECKED_ALL, CHECK_SETTLED, CHECK_PUT_OFF };

struct sampled_page {
  __u32 table;
  __u32 slot;
  __u32 site;
  __u32 shift;  // it stands for 1 << shift pages
};

struct unchecked_pages {
  __u64 first;  // the address of the kernel's record of the page
  __u64 time_ns;
  __u32 order;
  __u32 slot;
};

MAP(HASH, __u64, struct sampled_page, SIZED_AT_LOAD, 0) pages SEC(".maps");
QUEUE(struct unchecked_pages, SIZED_AT_LOAD) unchecked SEC(".maps");
// The start of each pymalloc arena, by its process and its start divided by its size.
MAP(LRU_HASH, __u64, __u64, SIZED_AT_LOAD, 0) arenas SEC(".maps");

static __always_inline __u64 page_number(__u64 record) { return record / bpf_core_type_size(struct page); }

// One page of each aligned group is sampled, so that a huge page is counted exactly and can be split.
// Returns 0 if that page is not in the run, or not in the coarser sample that `shift` asks for.
static __always_inline __u64 sampled_in(__u64 first, __u32 order, __u32 group_index, __u32 shift) {
  const __u64 group = first / GROUP_PAGES + group_index;
  const __u64 hash = mix(mix(0, group), 0);
  const __u64 page = group * GROUP_PAGES + hash % GROUP_PAGES;
  return page - first < 1ULL << order && !((hash & ((1ULL << shift) - 1)) / GROUP_PAGES) ? page : 0;
}

static __always_inline __u32 groups_in(__u32 order) { return ((1ULL << order) + GROUP_PAGES - 1) / GROUP_PAGES; }

static __always_inline struct lb_process* open_owner_of(const struct sampled_page* page) {
  struct lb_process* process = process_in(page->slot);
  return process && process->tables[LB_SLOT_RESIDENT].id == page->table ? process : 0;
}

// Adds a page to the allocated or the freed side of its site, or with a `sign` of -1 takes it off.
static __always_inline void count_page(const struct sampled_page* page, int freed, __s64 sign) {
  const __s64 count = sign * (1LL << page->shift);
  count_at_site(page->site, freed, count * settings.page_size, count * LB_COUNT_ONE);
}

static __always_inline int store_page(__u64 number, const struct sampled_page* page, struct lb_process* owner) {
  if (bpf_map_update_elem(&pages, &number, page, BPF_NOEXIST)) return 0;
  add((__u64*)&shared.page_room.left, -1);
  add((__u64*)&owner->pages.held, 1);
  count_page(page, 0, 1);
  return 1;
}

static __always_inline int drop_page(__u64 number, struct lb_process* owner) {
  if (bpf_map_delete_elem(&pages, &number)) return 0;
  add((__u64*)&shared.page_room.left, 1);
  if (owner) add((__u64*)&owner->pages.held, -1);
  return 1;
}

__noinline int forget_page(__u64 number) {
  const struct sampled_page* found = number ? bpf_map_lookup_elem(&pages, &number) : 0;
  if (!found) return 0;
  const struct sampled_page page = *found;
  struct lb_process* owner = open_owner_of(&page);
  if (!drop_page(number, owner) || !owner || owner->frozen) return 0;
  // A process is shown as it was just before it ended.
  struct task_struct* task = current_task();
  const __u32* slot = slot_of(task);
  if (slot && *slot == page.slot && (BPF_CORE_READ(task, flags) & PF_EXITING || is_shutting_down(owner))) return 0;
  count_page(&page, 1, 1);
  return 0;
}

__noinline int forget_group(__u64 first, __u32 order, __u32 group) {
  return forget_page(sampled_in(first, order, group, LB_FINEST_PAGE_SHIFT));
}

static __always_inline void handle_pages_freed(__u64 record, __u32 order) {
  const __u64 first = page_number(record);
  if (order < LB_FINEST_PAGE_SHIFT && !sampled_in(first, order, 0, LB_FINEST_PAGE_SHIFT)) return;
  for (__u32 group = 0; group < MAX_GROUPS && group < groups_in(order); group++) forget_group(first, order, group);
}

__noinline int remember_group(__u64 first, __u32 order, __u32 group, __u32 site) {
  const struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  const struct sampled_page page = {process->tables[LB_SLOT_RESIDENT].id, thread->slot, site, page_shift_of(process)};
  const __u64 number = sampled_in(first, order, group, page.shift);
  if (!number) return 0;
  forget_page(number);
  if (!store_page(number, &page, process)) count_loss(LB_LOST_PAGE_TABLE_FULL);
  return 0;
}

// A fresh page is asked for zeroed. One that is not, in a process that shares pages since a fork, is to take a copy.
static __always_inline int is_copy(struct task_struct* task, const struct lb_process* process, __u32 order, __u32 gfp) {
  return order == 0 && !(gfp & GFP_ZERO) &&
         (process->has_forked || BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC);
}

static __always_inline void handle_pages_allocated(__u64 record, __u32 order, __u32 gfp) {
  // The kernel's own pages are not movable.
  if (!record || !(gfp & GFP_MOVABLE)) return;
  const __u64 first = page_number(record);
  if (order < LB_FINEST_PAGE_SHIFT && !sampled_in(first, order, 0, LB_FINEST_PAGE_SHIFT)) return;
  // The thread comes last, as giving one its state costs more than a short child can pay.
  struct task_struct* task = current_task();
  const __u32* slot = slot_of(task);
  struct lb_process* process = slot ? process_in(*slot) : 0;
  if (!process || !process->tables[LB_SLOT_RESIDENT].id || !shared.registers_offset) return;
  if (order < LB_FINEST_PAGE_SHIFT && !sampled_in(first, order, 0, page_shift_of(process))) return;
  struct thread* thread = current_thread();
  if (!thread || is_shutting_down(process)) return;

  const struct unchecked_pages run = {record, bpf_ktime_get_ns(), order, thread->slot};
  if (bpf_map_push_elem(&unchecked, &run, 0)) {
    count_loss(LB_LOST_PAGE_TABLE_FULL);
    return;
  }
  thread->frame = interrupted_frame(BPF_CORE_READ(task, stack) + shared.registers_offset);
  thread->label = is_copy(task, process, order, gfp) ? lb_word(LB_WORD_MARK, LB_MARK_COPY) : 0;
  const __u32 site = site_in(LB_SLOT_RESIDENT);
  thread->label = 0;
  for (__u32 group = 0; site != LB_NO_SITE && group < MAX_GROUPS && group < groups_in(order); group++) {
    remember_group(first, order, group, site);
  }
  check_page_room(process);
  add(&process->cost.page_ns, bpf_ktime_get_ns() - run.time_ns);
}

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
__noinline int reassign_group(__u64 first, __u32 order, __u32 group, __u32 slot, __u32 site) {
  const __u64 number = sampled_in(first, order, group, LB_FINEST_PAGE_SHIFT);
  const struct sampled_page* found = number ? bpf_map_lookup_elem(&pages, &number) : 0;
  if (!found || found->slot != slot) return 0;
  struct sampled_page page = *found;
  struct lb_process* owner = open_owner_of(&page);
  if (!owner || !drop_page(number, owner)) return 0;
  count_page(&page, 0, -1);
  page.site = site;
  if (site != LB_NO_SITE) store_page(number, &page, owner);
  return 0;
}

// What a page is for cannot be told as it is allocated. A moment later, the kernel's record of it has its owner
// and, for an anonymous page, its address.
__noinline int check_oldest_pages(__u64 began_ns) {
  struct unchecked_pages run = {};
  if (bpf_map_pop_elem(&unchecked, &run)) return CHECKED_ALL;
  const struct lb_process* process = process_in(run.slot);
  struct page* record = (struct page*)run.first;
  const __u64 mapping = (__u64)BPF_CORE_READ(record, mapping);
  if (!process) return CHECK_SETTLED;
  __u32 site = LB_NO_SITE;
  if (!mapping) {
    const __u64 number = sampled_in(page_number(run.first), run.order, 0, LB_FINEST_PAGE_SHIFT);
    if (run.time_ns + SETTLING_NS < began_ns || !bpf_map_lookup_elem(&pages, &number)) return CHECK_SETTLED;
    bpf_map_push_elem(&unchecked, &run, 0);
    return run.time_ns + SETTLING_NS / 1000 < began_ns ? CHECK_PUT_OFF : CHECKED_ALL;
  }
  if (mapping & MAPPING_IS_ANONYMOUS) {
    // The index follows the mapping in every version, but has been renamed.
    __u64 index = 0;
    bpf_probe_read_kernel(&index, sizeof(index), (void*)record + bpf_core_field_offset(record->mapping) + 8);
    if (!process->arena_site || !is_in_arena(&process->python, index * settings.page_size)) return CHECK_SETTLED;
    site = process->arena_site;
  }
  const __u64 first = page_number(run.first);
  for (__u32 group = 0; group < MAX_GROUPS && group < groups_in(run.order); group++) {
    reassign_group(first, run.order, group, run.slot, site);
  }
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
