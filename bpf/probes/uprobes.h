// Sends each hit of a uprobe to the code for its kind of function.
#pragma once

#include "probes/allocators.h"
#include "probes/lifecycle.h"
#include "probes/runtimes.h"

MAP(HASH, struct lb_probe_key, __u64, SIZED_AT_LOAD, 0) probe_by_address SEC(".maps");

static __always_inline void note_probe(struct thread* thread, struct pt_regs* registers) {
  __u64 cookie = 0;
  if (settings.has_cookies) {
    cookie = bpf_get_attach_cookie(registers);
  } else {
    const struct lb_probe_key key = {registers->pc, thread->slot};
    const __u64* found = bpf_map_lookup_elem(&probe_by_address, &key);
    if (found) cookie = *found;
  }
  __builtin_memcpy(&thread->probe, &cookie, sizeof(cookie));
}

// Ends the calls that return to `thread->frame`. After a tail call there are two.
// Inlined, as calls may nest only eight deep and the walker needs five.
static __always_inline void finish_calls(const struct thread* thread, int at_exit_instruction) {
  for (__u32 view = 0; view < LB_VIEW_SLOTS; view++) {
    const struct call* call = &thread->calls[view];
    if (call->state != CALL_AWAITED || call->cfa != thread->frame.sp) continue;
    // A call with a return probe of its own may have found another's trampoline as its return address.
    if ((at_exit_instruction || call->probe.flags & LB_PROBE_EXITS) && !returns_to_caller(thread, call)) continue;
    if (view != LB_SLOT_DEVICE) {
      finish_allocation(view);
    } else if (has_runtime_views()) {
      finish_runtime_call();
    }
  }
}

static __always_inline void handle_exit_instruction(struct thread* thread, __u64 returned) {
  struct call* call = call_in(thread, thread->probe.view);
  const __u8 operation = thread->probe.operation;
  // Another tracer's return probe on the same function swaps return addresses in our targets too.
  if (thread->frame.sp == call->cfa && is_trampoline(thread->frame.pc)) thread->frame.pc = call->return_address;
  if (operation == LB_OP_ESCAPE) {
    if (call->state == CALL_AWAITED && returns_to_caller(thread, call)) call->escaped = 1;
    return;
  }
  thread->result = operation == LB_OP_RETURN ? returned : argument(thread, thread->probe.pointer_argument);
  if (operation == LB_OP_RETURN_SOON) {
    if (call->state != CALL_AWAITED || call->probe.function != thread->probe.function) return;
    // Else this is a call nested in the open one.
    if (frames_inside_call(thread->probe.view) != 1) return;
    thread->frame = (struct walk_registers){.pc = call->return_address, .sp = call->cfa, .fp = call->caller_fp};
  }
  finish_calls(thread, 1);
}

static __always_inline enum return_wish handle_entry(struct pt_regs* registers) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  // The tracer's own measurement of a probe's cost comes here, and it wants the return.
  if (!process) return WANT_RETURN;
  note_probe(thread, registers);
  const struct lb_probe* probe = &thread->probe;
  const __u8 operation = probe->operation;
  thread->unflushed.calls++;
  thread->unflushed.stepped += (probe->flags & LB_PROBE_STEPPED) != 0;
  if (is_flush_due(thread)) flush_usage();
  if (operation == LB_OP_STEP) add(&process->steps, 1);
  if (operation == LB_OP_NONE || operation == LB_OP_STEP) return DECLINE_RETURN;
  copy_arguments(registers, thread->arguments);
  const enum sampling sampling = sample_early(thread, process);
  if (sampling == SAMPLING_SKIPPED) {
    if (!has_view(LB_SLOT_MAPPED)) return DECLINE_RETURN;
    note_caller(thread, registers);
    return let_pass(thread, call_in(thread, probe->view));
  }
  if (is_shutting_down(process)) {
    // So that its RSS is read while it still matches the tables.
    if (!process->shutdown_reported++) report_and_hold(LB_EVENT_SHUTDOWN, thread->slot, (int)process->hold);
    return DECLINE_RETURN;
  }

  note_caller(thread, registers);
  if (lb_is_exit(probe)) {
    if (operation == LB_OP_RETURN_SOON) {
      COPY_SAVED_REGISTERS(registers, thread->arguments);
      thread->frame = interrupted_frame(registers);
    }
    // Loaded apart, as the verifier refuses one instruction that reads either the context or a map.
    __u64 returned = registers->REGISTER_RESULT;
    barrier_var(returned);
    handle_exit_instruction(thread, returned);
    return DECLINE_RETURN;
  }
  if (operation >= LB_OP_ACQUIRE) return has_runtime_views() ? begin_runtime_call() : DECLINE_RETURN;
  if (process->window_over) return DECLINE_RETURN;
  if (operation == LB_OP_REPORT) {
    if (has_view(LB_SLOT_TENSOR) && process->tables[LB_SLOT_TENSOR].id) handle_tensor_report();
    return DECLINE_RETURN;
  }
  int wish = handle_allocator_entry(thread, process, probe->view, sampling);
  if (has_view(LB_SLOT_PYTHON) && probe->view == LB_SLOT_HEAP && process->python.uses_malloc) {
    wish &= handle_entry_as_small_object();
  }
  return wish;
}

static __always_inline void handle_return(struct pt_regs* registers) {
  struct thread* thread = current_thread();
  if (!thread) return;
  thread->unflushed.returns++;
  thread->frame =
      (struct walk_registers){.pc = registers->pc & settings.address_mask, .sp = registers->sp, .fp = registers->fp};
  thread->result = registers->REGISTER_RESULT;
  finish_calls(thread, 0);
}
