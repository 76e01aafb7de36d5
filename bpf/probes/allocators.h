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

// Notes the caller's frame, from a function's first instruction or from one of its exits.
static __always_inline void note_caller(struct thread* thread, const struct pt_regs* registers) {
  thread->frame = (struct walk_registers){.pc = return_address(registers) & settings.address_mask,
                                          .sp = registers->sp + CALL_PUSHES_BYTES,
                                          .fp = registers->fp};
}

static __always_inline int returns_to_caller(const struct thread* thread, const struct call* call) {
  return thread->frame.sp == call->cfa && thread->frame.pc == call->return_address;
}

static __always_inline void open_call(const struct thread* thread, struct call* call, enum call_state state) {
  call->state = state;
  call->escaped = 0;
  call->cfa = thread->frame.sp;
  call->return_address = thread->frame.pc;
}

// Notes a call whose return will not be seen, so that the mappings it makes are not taken for the program's own.
static __always_inline enum return_wish let_pass(const struct pt_regs* registers, struct thread* thread,
                                                 const struct lb_process* process, __u8 view) {
  struct call* call = call_in(thread, view);
  if (process->tables[LB_VIEW_MAPPED].id && call->state != CALL_AWAITED) {
    note_caller(thread, registers);
    open_call(thread, call, CALL_PASSING);
  }
  return DECLINE_RETURN;
}

static __always_inline enum return_wish begin_allocation(struct pt_regs* registers, struct thread* thread,
                                                         const struct lb_process* process,
                                                         const struct lb_probe* probe) {
  const struct lb_table* table = table_of(process, probe->view);
  const __u64 size = requested_size(thread, probe);
  const int wanted = is_wanted(size, table->period);
  if (!wanted && probe->flags & LB_PROBE_LEAF) return let_pass(registers, thread, process, probe->view);

  note_caller(thread, registers);
  struct call* call = call_in(thread, probe->view);
  if (call->state == CALL_AWAITED) {
    // With the same caller and no trampoline between, this call takes the place of the one before.
    const int same_caller = returns_to_caller(thread, call);
    if (!same_caller && is_inside_call(probe->view)) return DECLINE_RETURN;
    if (call->escaped && call->wanted) count_loss(LB_LOST_BLOCK_ESCAPED);
  }
  open_call(thread, call, CALL_AWAITED);
  call->probe = *probe;
  call->table = *table;
  call->size = size;
  call->wanted = wanted;
  call->pointer = argument(thread, probe->pointer_argument);
  call->has_old_block =
      probe->operation != LB_OP_ALLOCATE && call->pointer && take_block(table->id, call->pointer, &call->old_block);
  return WANT_RETURN;
}

// The address that a call yielded, or 0 if it failed.
static __always_inline __u64 allocated_address(const struct call* call, __u64 result) {
  if (call->probe.operation == LB_OP_RESIZE) return result >= call->size ? call->pointer : 0;
  if (!(call->probe.flags & LB_PROBE_OUT_POINTER)) return result;
  __u64 address = 0;
  if ((__u32)result == 0 && bpf_probe_read_user(&address, sizeof(address), (void*)call->pointer)) {
    count_loss(LB_LOST_BLOCK_UNREADABLE);
  }
  return address;
}

__noinline int finish_allocation(__u32 view) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  struct call* call = call_in(thread, view);
  call->state = CALL_NONE;
  // The table may have been closed, and its blocks swept, while the call ran.
  if (call->table.id != table_of(process, view)->id) return 0;
  const __u64 address = allocated_address(call, thread->result);
  // A reallocation to no bytes may return null for success.
  if (!address && call->has_old_block && call->size) put_block_back(call->table.id, call->pointer, &call->old_block);
  if (!address || !call->wanted) return 0;

  struct lb_block block = {.size = call->size, .born_ns = bpf_ktime_get_ns(), .period = call->table.period};
  block.site = current_site(thread, process, &call->table);
  add_block(call->table.id, address, &block);
  add(&process->cost[current_shard()].work_ns, bpf_ktime_get_ns() - block.born_ns);
  return 0;
}

static __always_inline void handle_exit_instruction(struct pt_regs* registers, struct thread* thread,
                                                    const struct lb_probe* probe) {
  struct call* call = call_in(thread, probe->view);
  note_caller(thread, registers);
  if (call->state != CALL_AWAITED || !returns_to_caller(thread, call)) return;
  if (probe->operation == LB_OP_ESCAPE) {
    call->escaped = 1;
    return;
  }
  // Loaded apart, as the verifier refuses one instruction that reads either the context or a map.
  __u64 returned = registers->REGISTER_RESULT;
  barrier_var(returned);
  thread->result = probe->operation == LB_OP_RETURN ? returned : thread->arguments[0];
  finish_allocation(probe->view);
}

static __always_inline enum return_wish handle_entry(struct pt_regs* registers) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  // The tracer's own measurement of a probe's cost comes here, and it wants the return.
  if (!process) return WANT_RETURN;
  const struct lb_probe probe = probe_hit(registers, thread->slot);
  struct lb_cost* cost = &process->cost[current_shard()];
  add(&cost->calls, 1);
  if (probe.flags & LB_PROBE_STEPPED) add(&cost->stepped, 1);

  const __u32 table = table_of(process, probe.view)->id;
  if (!table || probe.operation == LB_OP_NONE) return DECLINE_RETURN;
  copy_arguments(registers, thread->arguments);
  if (lb_is_exit(&probe)) {
    handle_exit_instruction(registers, thread, &probe);
    return DECLINE_RETURN;
  }
  if (probe.operation != LB_OP_FREE) return begin_allocation(registers, thread, process, &probe);
  const __u64 address = argument(thread, probe.pointer_argument);
  if (address) remove_block(table, address);
  return let_pass(registers, thread, process, probe.view);
}

static __always_inline void handle_return(struct pt_regs* registers) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return;
  add(&process->cost[current_shard()].returns, 1);
  thread->frame =
      (struct walk_registers){.pc = registers->pc & settings.address_mask, .sp = registers->sp, .fp = registers->fp};
  thread->result = registers->REGISTER_RESULT;
  // After a tail call, one return ends the calls of two views.
  for (__u32 view = 0; view < LB_VIEW_SLOTS; view++) {
    const struct call* call = &thread->calls[view];
    if (call->state != CALL_AWAITED || call->cfa != registers->sp) continue;
    // A call with a return probe of its own may have found another's trampoline as its return address.
    if (!(call->probe.flags & LB_PROBE_EXITS) || returns_to_caller(thread, call)) finish_allocation(view);
  }
}
