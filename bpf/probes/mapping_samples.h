// The mappings view: a sample of the mappings that never merge with their neighbours, and so can pile up.
#pragma once

#include "probes/sites.h"
#include "probes/watchlist.h"

// Unless a budget thins them, so many in a second are all sampled, the next so many by half, and so on.
#define MAPPINGS_IN_FULL 128
#define SECOND_NS 1000000000

static __always_inline int can_pile_up(const struct pt_regs* registers) {
  const __u64 flags = READ_REGISTER(registers, SYSCALL_ARGUMENT_3);
  const int is_code = READ_REGISTER(registers, SYSCALL_ARGUMENT_2) & PROT_EXEC || flags & MAP_DENYWRITE;
  return !is_code && (flags & (MAP_SHARED | MAP_STACK) || !(flags & MAP_ANONYMOUS));
}

static __always_inline void sample_mapping(struct lb_process* process, const struct pt_regs* registers, __u64 start,
                                           __u64 room_end) {
  const __u32 table = process->tables[LB_SLOT_MAPPINGS].id;
  if (!table || process->frozen) return;
  // To align a large mapping, the kernel looks for more room than it needs. The pages to spare go in the low bits.
  const __u64 within_page = settings.page_size - 1;
  const __u64 length = (READ_REGISTER(registers, SYSCALL_ARGUMENT_1) + within_page) & ~within_page;
  if (!length || length > room_end - start) return;
  start |= (room_end - start - length) / settings.page_size & within_page;
  // Whatever began here has gone, and must not pass for the new mapping.
  if (process->recent_mappings_ns) stop_watching(table, start);
  if (!can_pile_up(registers)) return;
  const __u64 now = bpf_ktime_get_ns();
  if (now - process->recent_mappings_ns > SECOND_NS) {
    process->recent_mappings_ns = now;
    process->recent_mappings = 0;
  }
  __u64 weight = (1ULL + process->recent_mappings++ / MAPPINGS_IN_FULL) << process->mapping_shift;
  // A block's period has 32 bits.
  if (weight * length >> 32) weight = 0xffffffff / length ?: 1;
  struct thread* thread = bpf_get_prandom_u32() % weight ? 0 : current_thread();
  if (!thread) return;
  thread->frame = interrupted_frame(registers);
  const __u32 site = site_in(LB_SLOT_MAPPINGS);
  if (site == LB_NO_SITE) return;
  count_at_site(site, 0, (__s64)(weight * length), (__s64)weight * LB_COUNT_ONE);
  watch(table, start, length, site, weight == 1 ? 0 : weight * length);
  count_sample(&process->cost.mappings, now);
}
