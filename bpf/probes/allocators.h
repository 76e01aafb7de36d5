// Turns the beginnings and ends of allocator calls into blocks.
// A block goes out before its free has changed anything, and comes in once it is taken, so no thread can race for it.
#pragma once

#include "probes/checks.h"
#include "probes/coarsening.h"
#include "probes/fingerprints.h"
#include "probes/strings.h"

static __always_inline int is_small_object(const struct thread* thread, const struct lb_python* python, __u64 size) {
  const __u64 caller = thread->frame.pc;
  return size <= LB_PYTHON_SMALL_BYTES &&
         (!python->uses_malloc || (caller >= python->code_start && caller < python->code_end));
}

// A free within another allocator call is that call's own business. One free often passes its block on to another.
static __always_inline int is_inner_free(const struct thread* thread, const struct call* call, __u64 pointer) {
  if (call->state == CALL_PASSING) {
    return call->pointer == pointer && call->probe.function != thread->probe.function && thread->frame.sp <= call->cfa;
  }
  // From glibc 2.43, a thread's first free sets up its cache and then jumps back to the start.
  const int starts_again = call->state == CALL_AWAITED && call->pointer == pointer && returns_to_caller(thread, call);
  return starts_again || is_nested(thread, call, LB_SLOT_HEAP);
}

static __always_inline void check_free(struct thread* thread, struct call* call, __u64 pointer, int was_live) {
  if (!was_live && is_inner_free(thread, call, pointer)) return;
  check_release(pointer, was_live);
  if (is_nested(thread, call, LB_SLOT_HEAP)) return;
  // Only glibc's free has probes at its ends.
  open_call(thread, call, lb_family_of(thread->probe.function) == LB_FAMILY_GLIBC ? CALL_AWAITED : CALL_PASSING);
  call->probe = thread->probe;
  call->pointer = pointer;
  call->wanted = 0;
  call->size = read_word(pointer + 8);
}

// Whether a call that jumped to unknown code has ended there, rather than come to the function that begins now.
__noinline int has_ended_unseen(__u32 view) {
  struct thread* thread = known_thread();
  if (!thread) return 0;
  const struct call* call = call_in(thread, view);
  if (!returns_to_caller(thread, call)) return !frames_inside_call(view);
  // Before 2.34, glibc's functions start again after the hook that sets the allocator up.
  return call->probe.function == thread->probe.function && lb_family_of(call->probe.function) != LB_FAMILY_GLIBC;
}

// Takes out the block that the thread's open call reallocates.
__noinline int take_old_block(__u32 view) {
  struct thread* thread = known_thread();
  if (!thread) return 0;
  struct call* call = call_in(thread, view);
  const int was_live = take_block(call->table.id, call->pointer, &call->old_block);
  thread->unflushed.blocks -= was_live;
  thread->unflushed.unknown_frees += !was_live;
  return was_live;
}

// PyTorch's function for freeing may only jump to free, and then has no probe of its own.
static __always_inline int may_free_tensor(const struct lb_process* process, __u32 view) {
  return has_view(LB_SLOT_TENSOR) && view == LB_SLOT_HEAP && process->has_tensors;
}

// Such a call is not opened. It may jump to malloc, whose cache has no probe to end it.
static __always_inline int is_small_and_new(const struct thread* thread, const struct lb_probe* probe) {
  if (!settings.min_size || probe->view != LB_SLOT_HEAP || lb_copies_string(probe)) return 0;
  const int is_new = probe->operation == LB_OP_ALLOCATE ||
                     (probe->operation == LB_OP_REALLOCATE && !argument(thread, probe->pointer_argument));
  return is_new && requested_size(thread, probe) < settings.min_size;
}

enum sampling { SAMPLING_UNDECIDED, SAMPLING_CHOSEN, SAMPLING_SKIPPED };

// Nearly every call that is not sampled, or not of a wanted size, can be let go without reading any of the target's
// memory.
static __always_inline enum sampling sample_early(struct thread* thread, const struct lb_process* process) {
  const struct lb_probe* probe = &thread->probe;
  const __u32 period = period_of(process, probe->view);
  if (is_small_and_new(thread, probe)) return SAMPLING_SKIPPED;
  if (settings.check || (has_view(LB_SLOT_PYTHON) && process->python.uses_malloc)) return SAMPLING_UNDECIDED;
  if (probe->operation == LB_OP_FREE && period) {
    const __u64 pointer = argument(thread, probe->pointer_argument);
    const int is_known =
        pointer && (has_block(table_of(process, probe->view)->id, pointer) ||
                    (may_free_tensor(process, probe->view) && has_block(process->tables[LB_SLOT_TENSOR].id, pointer)));
    thread->unflushed.unknown_frees += pointer && !is_known;
    return is_known ? SAMPLING_CHOSEN : SAMPLING_SKIPPED;
  }
  if (probe->operation != LB_OP_ALLOCATE || !(probe->flags & LB_PROBE_LEAF)) return SAMPLING_UNDECIDED;
  const __u64 size = requested_size(thread, probe);
  return is_wanted(size, period) && !is_passed_over(process, probe, size) ? SAMPLING_CHOSEN : SAMPLING_SKIPPED;
}

// Inlined, as a call and a second lookup of the thread would cost as much as the rest.
static __always_inline enum return_wish handle_allocator_entry(struct thread* thread, const struct lb_process* process,
                                                               __u32 view, enum sampling sampling) {
  const struct lb_probe* probe = &thread->probe;
  const struct lb_table* table = table_of(process, view);
  struct call* call = call_in(thread, view);
  const __u64 pointer = argument(thread, probe->pointer_argument);
  if (!table->id) return DECLINE_RETURN;
  if (probe->operation == LB_OP_FREE) {
    struct lb_block block;
    const int was_live = pointer && take_block(table->id, pointer, &block);
    thread->unflushed.blocks -= was_live;
    thread->unflushed.unknown_frees += pointer && !was_live;
    if (may_free_tensor(process, view))
      thread->unflushed.blocks -= remove_block(process->tables[LB_SLOT_TENSOR].id, pointer);
    if (settings.check && view == LB_SLOT_HEAP && pointer) check_free(thread, call, pointer, was_live);
    return DECLINE_RETURN;
  }

  const __u64 size = requested_size(thread, probe);
  const __u32 period = period_of(process, view);
  const int wanted =
      (sampling == SAMPLING_CHOSEN || (is_wanted(size, period) && !is_passed_over(process, probe, size))) &&
      (view != LB_SLOT_PYTHON || is_small_object(thread, &process->python, size));
  if (!wanted && probe->flags & LB_PROBE_LEAF) {
    if (returns_to_caller(thread, call) && !has_jumped_here(thread, call)) call->state = CALL_NONE;
    return DECLINE_RETURN;
  }
  if (is_nested(thread, call, view)) return DECLINE_RETURN;
  if (call->state == CALL_AWAITED && call->escaped && call->wanted && has_ended_unseen(view))
    count_loss(LB_LOST_BLOCK_ESCAPED);
  open_call(thread, call, CALL_AWAITED);
  call->probe = *probe;
  call->table = *table;
  call->table.period = period;
  call->size = size;
  call->wanted = wanted;
  call->pointer = pointer;
  call->has_old_block = probe->operation != LB_OP_ALLOCATE && pointer && take_old_block(view);
  if (settings.check && view == LB_SLOT_HEAP && probe->operation == LB_OP_REALLOCATE && pointer) {
    check_release(pointer, call->has_old_block);
  }
  return WANT_RETURN;
}

// Under PYTHONMALLOC=malloc, the heap's probes also feed the python view.
__noinline int handle_entry_as_small_object(void) {
  struct thread* thread = current_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return DECLINE_RETURN;
  return (int)handle_allocator_entry(thread, process, LB_SLOT_PYTHON, SAMPLING_UNDECIDED);
}

// The address that a call yielded, or 0 if it failed.
static __always_inline __u64 allocated_address(const struct call* call, const struct ending* ending) {
  const __u64 result = ending->value;
  if (ending->kind == LB_ENDING_BLOCK) return result;
  if (call->probe.operation == LB_OP_RESIZE) return result >= call->size ? call->pointer : 0;
  if (!(call->probe.flags & LB_PROBE_OUT_POINTER)) return result;
  return (__u32)result == 0 ? read_out_pointer(call) : 0;
}

__noinline int finish_allocation(__u32 view) {
  struct thread* thread = current_thread();
  struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  struct call* call = call_in(thread, view);
  call->state = CALL_NONE;
  if (call->probe.operation == LB_OP_FREE) {
    if (settings.check) note_cached(thread, process, call);
    return 0;
  }
  // The table may have been closed, and its blocks swept, while the call ran.
  if (call->table.id != table_of(process, view)->id || process->window_over) return 0;
  const __u64 address = allocated_address(call, &thread->ending);
  if (lb_copies_string(&call->probe)) measure_copy(view);
  // A reallocation to no bytes may return null for success.
  if (!address && call->has_old_block && call->size) {
    put_block_back(call->table.id, call->pointer, &call->old_block);
    thread->unflushed.blocks++;
  }
  if (!address && call->size && call->probe.operation != LB_OP_RESIZE && view != LB_SLOT_PYTHON) {
    struct lb_finding_event* event = begin_finding(thread, LB_FINDING_FAILED_ALLOCATION);
    if (event) {
      event->size = call->size;
      event->function = lb_row_of(&call->probe);
      send_finding(event);
    }
  }
  if (!address || !call->wanted) return 0;

  struct lb_block block = {.size = call->size, .born_ns = bpf_ktime_get_ns(), .period = call->table.period};
  block.site = site_in(view);
  if (view == LB_SLOT_TENSOR && !process->has_tensors) process->has_tensors = 1;
  thread->unflushed.blocks += add_block(call->table.id, address, &block);
  if (settings.takes_fingerprints && view == LB_SLOT_HEAP) *newest_birth(thread) = address;
  thread->unflushed.last_size = block.size;
  thread->unflushed.last_period = block.period;
  if (settings.check && view == LB_SLOT_HEAP) note_allocation(thread, call, address, block.site);
  return 0;
}
