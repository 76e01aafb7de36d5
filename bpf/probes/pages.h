// Samples the physical pages that traced processes take, by the stack that first touched each.
// Every process on the machine comes here, so a page is first judged by its address alone.
#pragma once

#include "probes/page_checks.h"
#include "probes/page_fates.h"

// Where a page waits to be checked.
static __always_inline __u32 first_view(void) {
  return has_view(LB_SLOT_RESIDENT) ? LB_SLOT_RESIDENT : LB_SLOT_FINDINGS;
}

__noinline int remember_group(__u64 first, __u32 order, __u32 group, __u32 site) {
  const struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  const struct sampled_page page = {.table = table_of(process, first_view())->id,
                                    .slot = thread->slot,
                                    .site = site,
                                    .maker = thread->tgid,
                                    .shift = page_shift_of(process),
                                    .view = first_view()};
  const __u64 number = sampled_in(first, order, group, page.shift);
  if (!number) return 0;
  // The free of a page that is still in the table was missed.
  settle_page(number, PAGE_FREED, number);
  if (store_page(number, &page)) {
    count_page(&page, 0, 1);
  } else {
    count_loss(LB_LOST_PAGE_TABLE_FULL);
  }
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
  if (order != 0 && has_view(LB_SLOT_RESIDENT)) note_possible_collapse(first, order);
  if (order < LB_FINEST_PAGE_SHIFT && !sampled_in(first, order, 0, LB_FINEST_PAGE_SHIFT)) return;
  // The thread comes last, as giving one its state costs more than a short child can pay.
  struct task_struct* task = current_task();
  const __u32* slot = slot_of(task);
  struct lb_process* process = slot ? process_in(*slot) : 0;
  if (!process || !table_of(process, first_view())->id || !shared.registers_offset) return;
  if (!has_view(LB_SLOT_RESIDENT) && gfp & GFP_ZERO) return;
  if (order < LB_FINEST_PAGE_SHIFT && !sampled_in(first, order, 0, page_shift_of(process))) return;
  struct thread* thread = current_thread();
  if (!thread || is_shutting_down(process)) return;
  // A page that comes back from swap is still counted where it was first touched.
  if (thread->swap_fault && thread->swap_fault == fault_number(task)) return;

  struct unchecked_pages run = {.first = record, .time_ns = bpf_ktime_get_ns(), .order = order, .slot = thread->slot};
  thread->frame = interrupted_frame(user_registers(task));
  thread->label = is_copy(task, process, order, gfp) ? lb_word(LB_WORD_MARK, LB_MARK_COPY) : 0;
  run.site = site_in(first_view());
  thread->label = 0;
  if (run.site == LB_NO_SITE) return;
  // By now the last sample has its owner. Left to userspace, it might be freed unchecked as its process ends.
  check_oldest_pages(run.time_ns);
  FOR_EACH_GROUP(group, order) remember_group(first, order, group, run.site);
  if (bpf_map_push_elem(&unchecked, &run, 0)) {
    count_loss(LB_LOST_PAGE_TABLE_FULL);
    settle_pages(first, order, PAGE_OVERWRITTEN, 0);
  }
  check_page_room(process);
  count_sample(&process->cost.pages, run.time_ns);
}
