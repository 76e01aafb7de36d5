// Samples a process more coarsely when a table that it holds much of is about to fill.
#pragma once

#include "probes/process_events.h"

#define COARSENING_SHIFT 2
// One block that happens to be large should not set the period.
#define LARGEST_TYPICAL_BLOCK (64 << 10)
#define COARSEST_PERIOD (1 << 30)
#define COARSEST_PAGE_SHIFT 16

static __always_inline __u64 larger(__u64 left, __u64 right) { return left > right ? left : right; }

static __always_inline __u32 period_of(const struct lb_process* process, __u32 view) {
  return larger(table_of(process, view)->period, lb_is_sampled(view) ? process->least_period : 0);
}

static __always_inline __u32 page_shift_of(const struct lb_process* process) {
  return larger(larger(process->tables[LB_SLOT_RESIDENT].period, process->least_page_shift), LB_FINEST_PAGE_SHIFT);
}

// Each time the table's free room halves, processes that hold many of its entries are sampled more coarsely.
static __always_inline int must_coarsen(struct lb_share* share, const struct lb_room* room) {
  const __s64 left = room->left > 0 ? room->left : 1;
  if (left >= room->low || share->held * 16 < left || (share->coarsened_at && left * 2 > share->coarsened_at)) return 0;
  share->coarsened_at = left;
  return 1;
}

static __always_inline void check_block_room(const struct thread* thread, struct lb_process* process) {
  // --check would take a block that was not sampled for a bad pointer.
  if (settings.check || !must_coarsen(&process->blocks, &shared.block_room)) return;
  const __u64 size = thread->unflushed.last_size;
  const __u64 period =
      larger(size < LARGEST_TYPICAL_BLOCK ? size + 1 : LARGEST_TYPICAL_BLOCK, thread->unflushed.last_period)
      << COARSENING_SHIFT;
  process->least_period = larger(process->least_period, period < COARSEST_PERIOD ? period : COARSEST_PERIOD);
  report_and_hold(LB_EVENT_COARSENED, thread->slot, 0);
}

static __always_inline void check_page_room(struct lb_process* process) {
  const __u32 shift = page_shift_of(process) + COARSENING_SHIFT;
  if (shift <= COARSEST_PAGE_SHIFT && must_coarsen(&process->pages, &shared.page_room))
    process->least_page_shift = shift;
}
