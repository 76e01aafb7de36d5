// Turns the entries and returns of allocator functions into blocks.
// A block goes out at its free's entry and comes in at its allocation's return, so no thread can race for the address.
#pragma once

#include "probes/blocks.h"
#include "probes/sites.h"

// What a session program answers at an entry.
enum return_wish { WANT_RETURN, DECLINE_RETURN };

MAP(HASH, struct lb_probe_key, __u64, SIZED_AT_LOAD, 0) probe_by_address SEC(".maps");

static __always_inline struct lb_probe probe_hit(struct pt_regs* registers, __u32 slot) {
  union {
    __u64 cookie;
    struct lb_probe probe;
  } hit = {};
  if (settings.has_cookies) {
    hit.cookie = bpf_get_attach_cookie(registers);
  } else {
    const struct lb_probe_key key = {registers->pc, slot};
    const __u64* cookie = bpf_map_lookup_elem(&probe_by_address, &key);
    if (cookie) hit.cookie = *cookie;
  }
  return hit.probe;
}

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

// The caller's frame, as seen from a function's first instruction or from its `ret`.
static __always_inline struct walk_registers caller_frame(const struct pt_regs* registers) {
  return (struct walk_registers){.pc = return_address(registers) & settings.address_mask,
                                 .sp = registers->sp + CALL_PUSHES_BYTES,
                                 .fp = registers->fp};
}

static __always_inline int is_nested(const struct thread* thread, const struct call* call,
                                     const struct lb_process* process, const struct walk_registers* caller) {
  if (call->state != CALL_AWAITED) return 0;
  // The same call made anew, after the last one was abandoned. A tail call has the trampoline as its return address.
  if (caller->sp == call->cfa && caller->pc == call->return_address) return 0;
  return is_inside(call, thread->slot, process, caller);
}

static __always_inline enum return_wish begin_allocation(struct pt_regs* registers, struct thread* thread,
                                                         const struct lb_process* process, const struct lb_probe* probe,
                                                         const struct lb_table* table) {
  struct call* call = &thread->call;
  const __u64 size = requested_size(thread, probe);
  const int wanted = is_wanted(size, table->period);
  if (!wanted && probe->flags & LB_PROBE_LEAF) return DECLINE_RETURN;
  const struct walk_registers caller = caller_frame(registers);
  if (is_nested(thread, call, process, &caller)) return DECLINE_RETURN;

  call->state = CALL_AWAITED;
  call->cfa = caller.sp;
  call->return_address = caller.pc;
  call->probe = *probe;
  call->table = *table;
  call->size = size;
  call->wanted = wanted;
  call->pointer = argument(thread, probe->pointer_argument);
  call->has_old_block =
      probe->operation == LB_OP_REALLOCATE && call->pointer && take_block(table->id, call->pointer, &call->old_block);
  return WANT_RETURN;
}

// The address that a call yielded, or 0 if it failed.
static __always_inline __u64 allocated_address(const struct call* call, __u64 result) {
  if (!(call->probe.flags & LB_PROBE_OUT_POINTER)) return result;
  __u64 address = 0;
  if ((__u32)result == 0 && bpf_probe_read_user(&address, sizeof(address), (void*)call->pointer)) {
    count_loss(LB_LOST_BLOCK_UNREADABLE);
  }
  return address;
}

static __always_inline void finish_allocation(struct thread* thread, struct call* call, struct lb_process* process,
                                              const struct walk_registers* caller, __u64 result) {
  call->state = CALL_NONE;
  const __u64 address = allocated_address(call, result);
  // A reallocation to no bytes may return null for success.
  if (!address && call->has_old_block && call->size) put_block_back(call->table.id, call->pointer, &call->old_block);
  if (!address || !call->wanted) return;

  struct lb_block block = {.size = call->size, .born_ns = bpf_ktime_get_ns(), .period = call->table.period};
  block.site = current_site(thread->slot, process, &call->table, caller);
  add_block(call->table.id, address, &block);
  add(&process->cost[current_shard()].work_ns, bpf_ktime_get_ns() - block.born_ns);
}

static __always_inline enum return_wish handle_entry(struct pt_regs* registers) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  // Only the tracer's own measurement of a probe's cost comes here, and it wants the return.
  if (!process) return WANT_RETURN;
  const struct lb_probe probe = probe_hit(registers, thread->slot);
  struct lb_cost* cost = &process->cost[current_shard()];
  add(&cost->calls, 1);
  if (probe.flags & LB_PROBE_STEPPED) add(&cost->stepped, 1);

  const struct lb_table* table = &process->tables[probe.view & (LB_VIEW_SLOTS - 1)];
  if (!table->id || probe.operation == LB_OP_NONE) return DECLINE_RETURN;
  copy_arguments(registers, thread->arguments);
  if (probe.operation != LB_OP_FREE) return begin_allocation(registers, thread, process, &probe, table);
  const __u64 address = argument(thread, probe.pointer_argument);
  if (address) remove_block(table->id, address);
  return DECLINE_RETURN;
}

static __always_inline void handle_return(struct pt_regs* registers) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return;
  add(&process->cost[current_shard()].returns, 1);
  struct call* call = &thread->call;
  if (call->state != CALL_AWAITED || call->cfa != registers->sp) return;
  const struct walk_registers caller = {
      .pc = registers->pc & settings.address_mask, .sp = registers->sp, .fp = registers->fp};
  finish_allocation(thread, call, process, &caller, registers->REGISTER_RESULT);
}
