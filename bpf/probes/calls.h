// What probes on all kinds of function share: arguments, sampling, and the call that a thread has open.
#pragma once

#include "probes/blocks.h"
#include "probes/sites.h"

// What a session program answers at an entry.
enum return_wish { WANT_RETURN, DECLINE_RETURN };

static __always_inline __u64 argument(const struct thread* thread, __u8 index) {
  return thread->arguments[index & LB_NO_ARGUMENT];
}

// Saturates, so that a product that the allocator refuses is never taken for a small or an empty block.
static __always_inline __u64 multiply(__u64 left, __u64 right) {
  __u64 limit = right ? ~0ULL / right : ~0ULL;
  // Without this the compiler would call a 128-bit routine that BPF lacks.
  barrier_var(limit);
  return left > limit ? ~0ULL : left * right;
}

static __always_inline __u64 requested_size(const struct thread* thread, const struct lb_probe* probe) {
  const __u64 size = argument(thread, probe->size_argument);
  return probe->count_argument == LB_NO_ARGUMENT ? size : multiply(size, argument(thread, probe->count_argument));
}

static __always_inline int is_wanted(__u64 size, __u32 period) {
  if (size < settings.min_size || size > settings.max_size) return 0;
  return size >= period || ((__u64)bpf_get_prandom_u32() * period >> 32) < (size ? size : 1);
}

static __always_inline int returns_to_caller(const struct thread* thread, const struct call* call) {
  return thread->frame.sp == call->cfa && thread->frame.pc == call->return_address;
}

static __always_inline void open_call(const struct thread* thread, struct call* call, enum call_state state) {
  call->state = state;
  call->escaped = 0;
  call->cfa = thread->frame.sp;
  call->caller_fp = thread->frame.fp;
  call->return_address = thread->frame.pc;
}

// Whether an open call with the present caller has jumped to the function that begins now. A plain allocation has
// nothing to lose by giving way to it, and may have been let go by sampling.
static __always_inline int has_jumped_here(const struct thread* thread, const struct call* call) {
  return call->probe.function != thread->probe.function && call->probe.operation != LB_OP_ALLOCATE;
}

static __always_inline int is_nested(const struct thread* thread, const struct call* call, __u32 view) {
  if (call->state != CALL_AWAITED) return 0;
  if (returns_to_caller(thread, call)) return has_jumped_here(thread, call);
  // What is allocated for a call whose end may never be seen counts by itself.
  return !call->escaped && frames_inside_call(view);
}

static __always_inline __u64 read_out_pointer(const struct call* call) {
  __u64 address = 0;
  if (read_user(&address, sizeof(address), call->pointer)) count_loss(LB_LOST_BLOCK_UNREADABLE);
  return address;
}
