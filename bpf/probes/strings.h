// Finds the size of a block that is a copy of a string, for allocators that have a strdup of their own.
#pragma once

#include "probes/calls.h"
#include "probes/coarsening.h"

#define STRING_PART_BYTES 4096
#define MAX_STRING_PARTS 1024

// The length of the string, but at most STRING_PART_BYTES; or -1.
__noinline int length_of_part(__u32 scratch_index, __u64 address) {
  struct scratch* scratch = scratch_at(scratch_index);
  _Static_assert(sizeof(scratch->site.stack.frames) > STRING_PART_BYTES, "a part is read into the room for a stack");
  const long read =
      scratch ? bpf_probe_read_user_str(scratch->site.stack.frames, STRING_PART_BYTES + 1, (void*)address) : 0;
  return read > 0 ? (int)read - 1 : -1;
}

// At the call's end, when the allocator has itself read the string, so that its pages are present.
__noinline int measure_copy(__u32 view) {
  struct thread* thread = known_thread();
  if (!thread) return 0;
  struct call* call = call_in(thread, view);
  const __u64 limit = call->probe.size_argument == LB_NO_ARGUMENT ? ~0ULL : call->size;
  call->wanted = call->size = 0;
  const int index = call->pointer ? claim_scratch() : NO_SCRATCH;
  int part = STRING_PART_BYTES;
  for (int parts = 0; parts < MAX_STRING_PARTS && part == STRING_PART_BYTES && call->size < limit; parts++) {
    part = length_of_part(index, call->pointer + call->size);
    call->size += part;
  }
  struct scratch* scratch = scratch_at(index);
  if (scratch) release_scratch(scratch);
  if (part < 0 || (part == STRING_PART_BYTES && call->size < limit)) {
    if (call->pointer) count_loss(LB_LOST_BLOCK_UNREADABLE);
    call->size = 0;
    return 0;
  }
  call->size = (call->size < limit ? call->size : limit) + 1;
  call->wanted = is_wanted(call->size, call->table.period);
  return 0;
}
