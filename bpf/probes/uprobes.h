// Sends each hit of a uprobe to the code for its kind of function.
#pragma once

#include "probes/allocators.h"
#include "probes/lifecycle.h"
#include "probes/objects.h"
#include "probes/points.h"
#include "probes/runtimes.h"

static __always_inline int is_awaited_here(const struct thread* thread, const struct call* call) {
  return call->state == CALL_AWAITED && call->cfa == thread->frame.sp;
}

// A free's end may lie in the last function that it calls.
static __always_inline int ends_inside_free(const struct thread* thread, const struct lb_point* point) {
  const struct call* call = &thread->calls[LB_SLOT_HEAP];
  return settings.check && point->probe.operation == LB_OP_FREE && call->state == CALL_AWAITED &&
         call->probe.operation == LB_OP_FREE && thread->frame.sp < call->cfa;
}

// Ends the calls that return to `thread->frame`. After a tail call there are two.
// Inlined, as calls may nest only eight deep and the walker needs five.
static __always_inline void finish_calls(struct thread* thread, int by_return_probe) {
  for (__u32 view = 0; view < LB_CALL_SLOTS; view++) {
    struct call* call = &thread->calls[view];
    if (!is_awaited_here(thread, call)) continue;
    // A call with a return probe of its own may have found another's trampoline as its return address. And another
    // tracer's return probe on the same function swaps return addresses in our targets too.
    const int has_returned = by_return_probe && call->probe.flags & LB_PROBE_RETURN_PROBED;
    if (!has_returned && !returns_to_caller(thread, call) && !is_trampoline(thread->frame.pc) &&
        !is_trampoline(call->return_address))
      continue;
    if (thread->ending.kind == LB_ENDING_ESCAPE) {
      call->escaped = !(call->probe.flags & LB_PROBE_RETURN_PROBED);
      if (has_runtime_views() && view == LB_SLOT_DEVICE && call->escaped) assume_release_works(call);
    } else if (view != LB_SLOT_DEVICE) {
      finish_allocation(view);
    } else if (has_runtime_views()) {
      finish_runtime_call();
    }
  }
}

static __always_inline int ends_a_call(const struct thread* thread) {
  int found = 0;
#pragma unroll
  for (__u32 view = 0; view < LB_CALL_SLOTS; view++) found |= is_awaited_here(thread, &thread->calls[view]);
  return found;
}

static __always_inline enum return_wish begin_call(struct thread* thread, const struct lb_process* process,
                                                   enum sampling sampling) {
  const struct lb_probe* probe = &thread->probe;
  if (probe->operation >= LB_OP_ACQUIRE) return has_runtime_views() ? begin_runtime_call() : DECLINE_RETURN;
  if (process->window_over) return DECLINE_RETURN;
  if (probe->operation == LB_OP_REPORT) {
    if (has_view(LB_SLOT_TENSOR) && process->tables[LB_SLOT_TENSOR].id) handle_tensor_report();
    return DECLINE_RETURN;
  }
  int wish = handle_allocator_entry(thread, process, probe->view, sampling);
  if (has_view(LB_SLOT_PYTHON) && probe->view == LB_SLOT_HEAP && process->python.uses_malloc) {
    wish &= handle_entry_as_small_object();
  }
  return wish;
}

// Counts a call that begins here, and lets it go if that can be decided at once.
static __always_inline enum sampling consider_call(struct thread* thread, struct lb_process* process,
                                                   const struct lb_point* point) {
  thread->probe = point->probe;
  const __u8 operation = point->probe.operation;
  if (operation == LB_OP_END) {
    note_ending(process);
    if (point->probe.view != LB_SLOT_PYTHON) process->has_called_exit = 1;
    return SAMPLING_SKIPPED;
  }
  thread->unflushed.calls++;
  if (is_flush_due(thread)) flush_usage();
  if (operation == LB_OP_STEP) add(&process->steps, 1);
  if (operation == LB_OP_NONE || operation == LB_OP_STEP) return SAMPLING_SKIPPED;
  age_births(thread, process);
  note_arguments(thread, point);
  const enum sampling sampling = sample_early(thread, process);
  // Of the hits that begin one call, the last decides.
  struct call* call = call_in(thread, point->probe.view);
  if (sampling == SAMPLING_SKIPPED && operation != LB_OP_FREE && is_awaited_here(thread, call) &&
      !has_jumped_here(thread, call))
    call->state = CALL_NONE;
  return sampling;
}

static __always_inline enum return_wish handle_entry(struct pt_regs* registers) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  // The tracer's own measurement of a probe's cost comes here, and it wants the return.
  if (!process) return WANT_RETURN;
  const struct lb_point* point = point_hit(thread, registers);
  if (!point) return DECLINE_RETURN;
  copy_registers(registers, thread->registers);
  if ((has_view(LB_SLOT_PYTHON) || settings.takes_fingerprints) && point->probe.operation == LB_OP_BIRTH) {
    thread->unflushed.stepped += point->stepped;
    thread->frame = interrupted_frame(registers);
    read_operand(thread, &point->arguments[0], &thread->arguments[0]);
    handle_birth(thread, process, thread->arguments[0]);
    return DECLINE_RETURN;
  }
  read_operand(thread, &point->cfa, &thread->frame.sp);
  const struct lb_ending* ending = ending_at(point, thread, registers);
  thread->ending.kind = ending->kind;
  thread->unflushed.stepped += point->stepped;
  if (ending->kind && ends_inside_free(thread, point)) finish_allocation(LB_SLOT_HEAP);

  enum sampling sampling = SAMPLING_SKIPPED;
  if (point->begins == LB_BEGINS_ALWAYS || (point->begins == LB_BEGINS_IF_ENDING && thread->ending.kind)) {
    sampling = consider_call(thread, process, point);
  } else {
    thread->unflushed.returns++;
  }
  if (sampling == SAMPLING_SKIPPED && !(thread->ending.kind && ends_a_call(thread))) return DECLINE_RETURN;
  if (has_frozen(thread, process)) return DECLINE_RETURN;

  // Only --check asks where a block is freed.
  if (settings.check || point->probe.operation != LB_OP_FREE) note_caller(thread, point);
  read_operand(thread, &ending->value, &thread->ending.value);
  const enum return_wish wish = sampling == SAMPLING_SKIPPED ? DECLINE_RETURN : begin_call(thread, process, sampling);
  if (thread->ending.kind) finish_calls(thread, 0);
  return wish;
}

static __always_inline void handle_return(struct pt_regs* registers) {
  struct thread* thread = current_thread();
  if (!thread) return;
  thread->unflushed.returns++;
  thread->frame =
      (struct walk_registers){.pc = registers->pc & settings.address_mask, .sp = registers->sp, .fp = registers->fp};
  thread->ending = (struct ending){registers->REGISTER_RESULT, LB_ENDING_RESULT};
  finish_calls(thread, 1);
}
