// Reads the current thread's own Python frames, with no regard to the GIL: a thread's stack stands still while it
// traps.
#pragma once

#include "probes/stacks.h"

#define MAX_PYTHON_THREADS 1024
#define FIRST_SHIM_OWNER 3
#define TAG_BITS 3
// bound_gilstate, which passes to each state that a thread makes its current one.
#define STATE_IS_THREADS_LATEST 8
// libc keeps a thread's descriptor at its thread pointer on x86-64, and just below it on arm64.
#define MAX_DESCRIPTOR_BYTES 4096

static __always_inline const struct lb_python* python_of(const struct scratch* scratch) {
  const struct lb_process* process = scratch ? process_in(scratch->slot) : 0;
  return process ? &process->python : 0;
}

static __always_inline int copy_object(struct python_walk* walk, __u64 address, __u16 size) {
  return !read_user_across(walk->object, size, LB_PYTHON_OBJECT_BYTES, address);
}

static __always_inline __u64 word_at(const struct python_walk* walk, __u16 offset) {
  return walk->object[offset / 8 & (LB_PYTHON_OBJECT_BYTES / 8 - 1)];
}

// The low bytes of the result are the field, whatever its size.
static __always_inline __u64 field_at(const struct python_walk* walk, __u16 offset) {
  return word_at(walk, offset) >> offset % 8 * 8;
}

// Whether the walk's thread state runs a frame, which the walk then starts from.
static __always_inline int start_from_state(struct python_walk* walk, const struct lb_python* python) {
  walk->frame = walk->cframe = read_word(walk->state + python->layout.thread_frame);
  if (python->minor == 11 || python->minor == 12) walk->frame = read_word(walk->cframe + python->layout.cframe_frame);
  return walk->frame != 0;
}

static __always_inline int try_thread_state(struct python_walk* walk, const struct lb_python* python) {
  return walk->thread_pointer - read_word(walk->state + python->layout.thread_id) < MAX_DESCRIPTOR_BYTES &&
         start_from_state(walk, python);
}

// A thread that has entered a subinterpreter has a state in each, and until 3.13 may have borrowed another thread's.
static __always_inline int try_among_interpreters(struct scratch* scratch, const struct lb_python* python) {
  struct python_walk* walk = &scratch->python;
  if (python->minor >= 13)
    return read_word(walk->state + python->layout.thread_status) & STATE_IS_THREADS_LATEST &&
           try_thread_state(walk, python);
  if (python->minor < 11) return try_thread_state(walk, python);
  // The innermost is the one whose record lies lowest on this thread's stack.
  const __u64 record = read_word(walk->state + python->layout.thread_frame);
  if (record >= scratch->stack_pointers[0] && record < walk->lowest_record) {
    walk->lowest_record = record;
    walk->innermost = walk->state;
  }
  return 0;
}

__noinline int try_next_thread_state(__u32 scratch_index) {
  struct scratch* scratch = scratch_at(scratch_index);
  const struct lb_python* python = python_of(scratch);
  if (!scratch || !python) return WALK_BROKEN;
  struct python_walk* walk = &scratch->python;
  if (walk->state) {
    if (walk->has_several ? try_among_interpreters(scratch, python) : try_thread_state(walk, python))
      return WALK_COMPLETE;
    walk->state = read_word(walk->state + python->layout.thread_next);
  } else {
    if (!walk->interpreter) return WALK_BROKEN;
    walk->state = read_word(walk->interpreter + python->layout.interpreter_threads);
    walk->interpreter = read_word(walk->interpreter + python->layout.interpreter_next);
  }
  return WALK_CONTINUE;
}

__noinline int find_thread_state(__u32 scratch_index) {
  for (int tried = 0; tried < MAX_PYTHON_THREADS; tried++) {
    const int result = try_next_thread_state(scratch_index);
    if (result != WALK_CONTINUE) return result == WALK_COMPLETE;
  }
  return 0;
}

// The index of the native frame whose part of the stack holds `address`.
__noinline int native_frame_holding(__u32 scratch_index, __u64 address) {
  const struct scratch* scratch = scratch_at(scratch_index);
  if (!scratch) return 0;
  __u32 index = 0;
  for (__u32 step = LB_MAX_FRAMES / 2; step; step /= 2) {
    const __u32 next = (index + step) & (LB_MAX_FRAMES - 1);
    // With no branch, which would double the verifier's work at each step.
    const __u64 beyond = ((address - scratch->stack_pointers[next]) | ((__u64)scratch->native_depth - 1 - next)) >> 63;
    __u64 keep = beyond - 1;
    barrier_var(keep);
    index += step & keep;
  }
  return (int)index;
}

// Addresses alone would not do: a code object and its strings can be freed, and others made in the same places.
static __always_inline __u64 identify_code(const struct python_walk* walk, const struct lb_python_layout* layout,
                                           __u64 code) {
  const __u64 file = word_at(walk, layout->code_file);
  const __u64 name_hash = read_word(word_at(walk, layout->code_name) + layout->object_length + 8);
  const __u64 file_ending = read_word(file + layout->text_data + read_word(file + layout->object_length) - 8);
  __u64 id = mix(mix(code, name_hash), file_ending);
  id = mix(mix(id, word_at(walk, layout->code_lines)), word_at(walk, layout->code_qualified_name));
  return mix(id, (__u32)field_at(walk, layout->code_first_line)) & (LB_WORD_VALUE_MASK >> LB_POSITION_BITS);
}

// From 3.11 one native frame runs many Python frames, and keeps a record of them on the C stack.
static __always_inline void push_host_frame(struct scratch* scratch, __u32 scratch_index, __u64 record) {
  push_frame(&scratch->site, lb_word(LB_WORD_HOST, native_frame_holding(scratch_index, record)));
}

__noinline int walk_one_python_frame(__u32 scratch_index) {
  struct scratch* scratch = scratch_at(scratch_index);
  const struct lb_python* python = python_of(scratch);
  if (!scratch || !python) return WALK_BROKEN;
  struct python_walk* walk = &scratch->python;
  const struct lb_python_layout* layout = &python->layout;
  const __u64 frame = walk->frame;
  if (!frame) return WALK_COMPLETE;
  if (scratch->site.stack.depth - scratch->native_depth + 2 > LB_MAX_PYTHON_FRAMES) return WALK_BROKEN;
  if (!copy_object(walk, frame, python->frame_bytes)) return WALK_BROKEN;
  walk->frame = word_at(walk, layout->frame_previous);
  const __u8 entry = field_at(walk, layout->frame_entry);
  if (python->minor >= 12 && entry >= FIRST_SHIM_OWNER) {
    push_host_frame(scratch, scratch_index, frame);
    return WALK_CONTINUE;
  }

  const __u64 code = word_at(walk, layout->frame_code) & ~(__u64)TAG_BITS;
  const __u32 copy = field_at(walk, layout->frame_copy);
  __s64 position = (__s64)field_at(walk, layout->frame_position);
  if (!copy_object(walk, code, python->code_bytes)) return WALK_BROKEN;
  if (python->minor < 11) {
    position = (__s32)position;
  } else if (layout->frame_copy) {
    position -= (__s64)read_word(word_at(walk, layout->code_copies) + 8 + 8ULL * copy);
  } else {
    position -= (__s64)(code + layout->code_instructions);
  }
  if (position < 0 || position >> LB_POSITION_BITS) position = 0;
  // A generator is made in its own frame's prologue, but by the line that calls it.
  if (!python->code_prologue || position >= 2LL * (__s32)field_at(walk, python->code_prologue)) {
    walk->codes[(scratch->site.stack.depth - scratch->native_depth) & (LB_MAX_PYTHON_FRAMES - 1)] = code;
    push_frame(&scratch->site,
               lb_word(LB_WORD_PYTHON, identify_code(walk, layout, code) << LB_POSITION_BITS | position));
  }

  if (python->minor == 11 && entry) {
    push_host_frame(scratch, scratch_index, walk->cframe);
    walk->cframe = read_word(walk->cframe + layout->cframe_previous);
  }
  return WALK_CONTINUE;
}

__noinline int walk_python_frames(__u32 scratch_index) {
  for (int depth = 0; depth < LB_MAX_PYTHON_FRAMES; depth++) {
    const int result = walk_one_python_frame(scratch_index);
    if (result != WALK_CONTINUE) return result;
  }
  return WALK_BROKEN;
}

// Before 3.11 nothing ties a state to a stack, so the GIL's holder tells. A thread of the main interpreter may have
// borrowed it, if the interpreter's own code allocates.
static __always_inline int try_gil_holder(struct scratch* scratch, const struct lb_python* python) {
  struct python_walk* walk = &scratch->python;
  const __u64 own = walk->state;
  const __u64 holder = read_word(python->runtime + python->layout.runtime_gil_holder);
  const __u16 its_interpreter = python->layout.thread_next + 8;
  const int may_be_borrowed = !walk->interpreter &&
                              scratch->site.stack.frames[0] >> LB_MODULE_SHIFT == python->module &&
                              read_word(holder + its_interpreter) != read_word(own + its_interpreter);
  walk->state = holder;
  if (holder && (may_be_borrowed ? start_from_state(walk, python) : try_thread_state(walk, python))) return 1;
  walk->state = own;
  return start_from_state(walk, python);
}

static __always_inline int find_own_state(struct scratch* scratch, __u32 scratch_index, struct thread* thread,
                                          const struct lb_python* python) {
  struct python_walk* walk = &scratch->python;
  walk->thread_pointer = thread_pointer(current_task());
  walk->interpreter = read_word(python->runtime + python->layout.runtime_interpreters);
  walk->has_several = read_word(walk->interpreter + python->layout.interpreter_next) != 0;
  walk->state = thread->python_state;
  if (!walk->has_several && walk->state && try_thread_state(walk, python)) return 1;
  walk->state = walk->innermost = 0;
  walk->lowest_record = scratch->stack_pointers[(scratch->native_depth - 1) & (LB_MAX_FRAMES - 1)];
  if (find_thread_state(scratch_index)) {
    thread->python_state = walk->state;
    return walk->has_several && python->minor < 11 ? try_gil_holder(scratch, python) : 1;
  }
  walk->state = walk->innermost;
  return walk->state && start_from_state(walk, python);
}

// Adds the thread's Python frames, if it has any, after its native ones.
static __always_inline void add_python_frames(struct scratch* scratch, __u32 scratch_index, struct thread* thread,
                                              const struct lb_python* python) {
  if (!python->runtime || (scratch->site.stack.complete && !scratch->met_interpreter) ||
      !find_own_state(scratch, scratch_index, thread, python))
    return;
  if (walk_python_frames(scratch_index) != WALK_COMPLETE) scratch->site.stack.complete = 0;
}

// An interpreter frees nearly everything as it shuts down, so the tables keep what they held just before.
static __always_inline int is_shutting_down(struct lb_process* process) {
  const struct lb_python* python = &process->python;
  if (!process->frozen && python->runtime && python->freezes &&
      read_word(python->runtime + python->layout.runtime_finalizing)) {
    process->frozen = process->frozen_by_python = 1;
  }
  return (int)process->frozen;
}
