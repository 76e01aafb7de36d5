// Working space for one stack walk. A probe can be preempted, so space is claimed rather than owned by a CPU.
#pragma once

#include "probes/globals.h"
#include "unwind/walk.h"

#define SCRATCH_SPACES 512
#define SCRATCH_TRIES 32
#define NO_SCRATCH (-1)

struct python_walk {
  __u64 thread_pointer;
  __u64 interpreter;
  __u64 state;
  __u64 has_several;  // interpreters
  __u64 innermost;    // state so far, and its record on the stack
  __u64 lowest_record;
  __u64 cframe;
  __u64 frame;
  __u64 object[2 * LB_PYTHON_OBJECT_BYTES / 8];  // see read_user_across
  __u64 codes[LB_MAX_PYTHON_FRAMES];             // the code object behind each word
  struct lb_code_event announcement;
  __u64 announcement_key;
};

struct scratch {
  __u64 claims;
  __u64 code_salt;
  __u64 stop_sp;
  __u32 slot;
  __u32 interpreter_module;
  __u32 met_interpreter;
  __u32 native_depth;
  __u64 stack_pointers[LB_MAX_FRAMES];
  struct walk walk;
  struct python_walk python;
  struct lb_site_note note;
  struct lb_site_event site;
};

MAP(ARRAY, __u32, struct scratch, SCRATCH_SPACES, 0) scratch_spaces SEC(".maps");

static __always_inline struct scratch* scratch_at(__u32 index) { return bpf_map_lookup_elem(&scratch_spaces, &index); }
static __always_inline void release_scratch(struct scratch* scratch) { add(&scratch->claims, -1); }

// Whoever adds a claim and then finds it the only one has the space.
__noinline int claim_scratch(void) {
  __u32 index = bpf_get_smp_processor_id() % SCRATCH_SPACES;
  for (int attempt = 0; attempt < SCRATCH_TRIES; attempt++) {
    struct scratch* scratch = scratch_at(index);
    if (!scratch) break;
    add(&scratch->claims, 1);
    if (*(volatile __u64*)&scratch->claims == 1) {
      scratch->walk.owner = index;
      return (int)index;
    }
    release_scratch(scratch);
    index = bpf_get_prandom_u32() % SCRATCH_SPACES;
  }
  return NO_SCRATCH;
}
