// Bound blocks: device memory that may end with its context or device, with no call that frees it.
// Userspace counts them, as no probe could find all of a context's blocks. They are in the table of live blocks too,
// so that their frees are known, but under a site that has no counters.
#pragma once

#include "abi/tables.h"

#define LB_BOUND_SITE_BIT (1U << 31)

static inline int lb_is_bound(const struct lb_block* block) { return (block->site & LB_BOUND_SITE_BIT) != 0; }
static inline __u32 lb_site_of(const struct lb_block* block) { return block->site & ~LB_BOUND_SITE_BIT; }
