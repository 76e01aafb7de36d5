// What becomes of a sampled page: it is freed, migrated, copied into a huge page, or swapped out.
#pragma once

#include "probes/file_pages.h"
#include "probes/leavings.h"
#include "probes/page_table.h"
#include "probes/sites.h"
#include "probes/watchlist.h"

#define LEAST_HUGE_ORDER 9
#define COLLAPSE_SUCCEEDED 1
#define COMPACTOR_SLOTS 256
// The last few small pages of a collapse wait in a batch of their CPU's before they are freed.
#define LONGEST_WAIT_IN_BATCH_NS 60000000000ULL

enum page_fate {
  PAGE_FREED,
  PAGE_OVERWRITTEN,  // it was allocated only to take another's place
  PAGE_MOVED,
  FILE_PAGE_MOVED,
};

struct collapse {
  __u64 huge_page;
  __u64 began_ns;  // 0 while it has only allocated the huge page
  __u64 first_index;
  __u32 order;
  __u32 untouched_pages;
};

// By the thread that is at it, and by the range.
MAP(LRU_HASH, __u64, struct collapse, 4096, 0) collapses SEC(".maps");

// The ids of the threads that are compacting memory. A thread that writes to compact_memory has no flag that says so.
__u32 compactors[COMPACTOR_SLOTS] = {};

static __always_inline __u64 current_tid(void) { return (__u32)bpf_get_current_pid_tgid(); }

static __always_inline void handle_compaction(int begins) {
  const __u32 tid = current_tid();
  __u32* compactor = &compactors[tid % COMPACTOR_SLOTS];
  if (begins || *compactor == tid) *compactor = begins ? tid : 0;
}

static __always_inline int is_compacting(void) {
  const __u32 tid = current_tid();
  return tid && compactors[tid % COMPACTOR_SLOTS] == tid;
}

static __always_inline __u64 range_key(__u64 mapping, __u64 index) {
  return mix(mapping, index >> LEAST_HUGE_ORDER) | 1ULL << 63;
}

// The page that has taken this anonymous one's place in a huge page, or 0.
static __always_inline __u64 successor_of(__u64 number, __u64 mapping, __u64 index) {
  __u64 key = range_key(mapping, index);
  const struct collapse* collapse = bpf_map_lookup_elem(&collapses, &key);
  if (!collapse || bpf_ktime_get_ns() - collapse->began_ns > LONGEST_WAIT_IN_BATCH_NS ||
      mapping_of(record_of(collapse->huge_page)) != mapping) {
    key = current_tid();
    collapse = bpf_map_lookup_elem(&collapses, &key);
  }
  if (!collapse || !collapse->began_ns) return 0;
  const __u64 count = 1ULL << collapse->order;
  const __u64 offset = index - collapse->first_index;
  return offset < count && number - collapse->huge_page >= count ? collapse->huge_page + offset : 0;
}

// Older kernels, such as 5.10, do not mark such a thread as reclaiming.
static __always_inline int asks_for_page_out(struct task_struct* task) {
  const struct pt_regs* registers = user_registers(task);
  const __u64 number = READ_REGISTER(registers, REGISTER_SYSCALL_NUMBER);
  if (number == SYSCALL_MADVISE) return (__u32)READ_REGISTER(registers, SYSCALL_ARGUMENT_2) == MADV_PAGEOUT;
  return number == SYSCALL_PROCESS_MADVISE && (__u32)READ_REGISTER(registers, SYSCALL_ARGUMENT_3) == MADV_PAGEOUT;
}

// Reclaim frees only what it has written to swap. Without a hook on migration, the kernel's threads may be compacting.
static __always_inline int is_freed_behind_its_back(void) {
  struct task_struct* task = current_task();
  const __u32 flags = BPF_CORE_READ(task, flags);
  if (flags & PF_MEMALLOC || (!shared.follows_migration && is_compacting())) return 1;
  return flags & PF_KTHREAD ? !shared.follows_migration && !(flags & PF_WQ_WORKER) : asks_for_page_out(task);
}

static __always_inline void free_file_page(const struct sampled_page* page, __u64 number, __u64 first) {
  // The kernel may have put a copy in its place, as it compacts memory or makes a huge page.
  if (BPF_CORE_READ(current_task(), flags) & (PF_MEMALLOC | PF_KTHREAD) || is_compacting()) {
    const __u64 successor = page_in_file(page->file, index_of(record_of(first)) + number - first);
    if (successor && successor != number && store_page(successor, page)) return;
  }
  const struct lb_process* owner = open_owner_of(page);
  if (is_exiting(page->maker) || (owner && owner->frozen_by_python && page->maker == current_process()))
    note_freed_at_exit(page->table, page->site, (__u64)settings.page_size << page->shift, LB_COUNT_ONE << page->shift);
  if (page->view == LB_SLOT_SHARED && is_freed_behind_its_back()) count_loss(LB_LOST_SHARED_PAGE);
  count_page(page, 1, 1);
}

// `first` begins the run that is freed, and has its mapping.
static __always_inline void free_own_page(const struct sampled_page* page, __u64 number, __u64 first) {
  struct lb_process* owner = open_owner_of(page);
  // A process is shown as it was just before it ended.
  if (!owner || owner->frozen) return;
  struct task_struct* task = current_task();
  if (page->maker == current_process() && (BPF_CORE_READ(task, flags) & PF_EXITING || is_shutting_down(owner))) return;
  const __u64 mapping = mapping_of(record_of(first));
  if (page->view == LB_SLOT_RESIDENT && mapping & MAPPING_IS_ANONYMOUS) {
    const __u64 index = index_of(record_of(first)) + number - first;
    const __u64 successor = successor_of(number, mapping, index);
    if (successor && store_page(successor, page)) return;
    // A page that the program has given up with MADV_FREE is no longer backed by swap.
    if (is_freed_behind_its_back() && HAS_PAGE_FLAG(record_of(first), PG_swapbacked)) {
      owner->has_swapped = 1;
      stop_watching(page->table, index * settings.page_size);
      watch(page->table, index * settings.page_size, settings.page_size, page->site, settings.page_size << page->shift);
      return;
    }
  }
  count_page(page, 1, 1);
}

// `other` is the first page of the run that is freed, or the distance of the move.
__noinline int settle_page(__u64 number, __u32 fate, __u64 other) {
  struct sampled_page page = {};
  if (!take_page(number, &page) || !has_its_site(&page)) return 0;
  if (fate == PAGE_FREED) {
    if (is_in_a_file(&page)) {
      free_file_page(&page, number, other);
    } else {
      free_own_page(&page, number, other);
    }
  } else if (fate == PAGE_OVERWRITTEN || (fate == FILE_PAGE_MOVED && !is_in_a_file(&page))) {
    // The second was moved before it had been checked, and must not stay in the resident view.
    count_page(&page, 0, -1);
  } else if (!store_page(number + other, &page)) {
    count_loss(LB_LOST_PAGE_TABLE_FULL);
    count_page(&page, 1, 1);
  }
  return 0;
}

__noinline int settle_group(__u64 first, __u32 order, __u32 group, __u32 fate, __u64 other) {
  const __u64 start = (first / GROUP_PAGES + group) * GROUP_PAGES;
  if (!may_have_strays(start)) return settle_page(sampled_in(first, order, group, LB_FINEST_PAGE_SHIFT), fate, other);
  for (__u32 place = 0; place < GROUP_PAGES; place++) {
    if (start + place - first < 1ULL << order) settle_page(start + place, fate, other);
  }
  return 0;
}

__noinline int settle_pages(__u64 first, __u32 order, __u32 fate, __u64 other) {
  FOR_EACH_GROUP(group, order) settle_group(first, order, group, fate, other);
  return 0;
}

static __always_inline void handle_pages_freed(__u64 record, __u32 order) {
  const __u64 first = page_number(record);
  if (order >= LB_FINEST_PAGE_SHIFT || sampled_in(first, order, 0, LB_FINEST_PAGE_SHIFT) || may_have_strays(first))
    settle_pages(first, order, PAGE_FREED, first);
}

// A page can be freed long after its file has let go of it, as when it waits in another CPU's batch.
static __always_inline void handle_pages_removed(__u64 record) {
  handle_pages_freed(record, order_of((struct page*)record));
}

// For compaction, NUMA balancing and move_pages alike. The new page has the mapping by now.
static __always_inline void handle_migration(__u64 to, __u64 from) {
  const __u32 order = order_of((struct page*)from);
  const __u64 is_anonymous = mapping_of((struct page*)to) & MAPPING_IS_ANONYMOUS;
  settle_pages(page_number(to), order, PAGE_OVERWRITTEN, 0);
  settle_pages(page_number(from), order, is_anonymous ? PAGE_MOVED : FILE_PAGE_MOVED,
               page_number(to) - page_number(from));
}

static __always_inline __u64 fault_number(struct task_struct* task) {
  return BPF_CORE_READ(task, min_flt) + BPF_CORE_READ(task, maj_flt) + 1;
}

// A fault is counted as it ends, so the pages that are allocated under this number come back from swap.
static __always_inline void handle_swap_fault(void) {
  struct task_struct* task = current_task();
  struct thread* thread = BPF_CORE_READ(task, flags) & PF_EXITING ? 0 : current_thread();
  if (thread) thread->swap_fault = fault_number(task);
}

// No tracepoint of a collapse tells the huge page, but it is the last that its thread has allocated.
static __always_inline void note_possible_collapse(__u64 first, __u32 order) {
  struct task_struct* task = current_task();
  if (order < LEAST_HUGE_ORDER && !(BPF_CORE_READ(task, flags) & PF_KTHREAD)) return;
  const __u64 tid = current_tid();
  const struct collapse collapse = {.huge_page = first, .order = order};
  bpf_map_update_elem(&collapses, &tid, &collapse, BPF_ANY);
}

// `small_page` is one of those that are about to be copied and freed.
static __always_inline void handle_collapse_begun(__u64 small_page, __u32 untouched_pages) {
  const __u64 tid = current_tid();
  struct collapse* collapse = small_page ? bpf_map_lookup_elem(&collapses, &tid) : 0;
  if (!collapse) return;
  const __u64 index = index_of((struct page*)small_page);
  collapse->began_ns = bpf_ktime_get_ns();
  collapse->first_index = index >> collapse->order << collapse->order;
  collapse->untouched_pages = untouched_pages;
  settle_pages(collapse->huge_page, collapse->order, PAGE_OVERWRITTEN, 0);
  const __u64 key = range_key(mapping_of((struct page*)small_page), index);
  bpf_map_update_elem(&collapses, &key, collapse, BPF_ANY);
}

__noinline int add_filler(__u64 first, __u32 order, __u32 group, __u32 slot, __u32 site) {
  struct lb_process* process = process_in(slot);
  if (!process) return 0;
  const struct sampled_page page = {.table = process->tables[LB_SLOT_RESIDENT].id,
                                    .slot = slot,
                                    .site = site,
                                    .shift = page_shift_of(process),
                                    .view = LB_SLOT_RESIDENT};
  const __u64 number = sampled_in(first, order, group, page.shift);
  if (number && store_page(number, &page)) count_page(&page, 0, 1);
  return 0;
}

__noinline int filler_site(__u32 slot) {
  const struct lb_process* process = process_in(slot);
  const int index = process && process->tables[LB_SLOT_RESIDENT].id && !process->frozen ? claim_scratch() : NO_SCRATCH;
  struct scratch* scratch = scratch_at(index);
  if (!scratch || !process) return NO_SITE;
  begin_site(scratch, slot);
  push_frame(&scratch->site, lb_word(LB_WORD_MARK, LB_MARK_FILLER));
  scratch->native_depth = 1;
  return end_site(scratch, index, &process->tables[LB_SLOT_RESIDENT], 0);
}

// The pages that nothing had touched are resident now, and no stack is to blame for them.
static __always_inline void handle_collapse_ended(struct mm_struct* memory, __u32 status) {
  const __u64 tid = current_tid();
  const struct collapse* found = bpf_map_lookup_elem(&collapses, &tid);
  if (!found) return;
  const struct collapse collapse = *found;
  bpf_map_delete_elem(&collapses, &tid);
  if (status != COLLAPSE_SUCCEEDED || !collapse.untouched_pages || !bpf_core_field_exists(memory->owner)) return;
  const __u32* found_slot = slot_of(BPF_CORE_READ(memory, owner));
  const __u32 slot = found_slot ? *found_slot : LB_MAX_PROCESSES;
  const int site = filler_site(slot);
  if (site == NO_SITE) return;
  const __u32 groups = (collapse.untouched_pages + bpf_get_prandom_u32() % GROUP_PAGES) / GROUP_PAGES;
  for (__u32 group = 0; group < MAX_GROUPS && group < groups; group++)
    add_filler(collapse.huge_page, collapse.order, group, slot, site);
}
