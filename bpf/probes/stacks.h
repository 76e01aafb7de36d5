// Walks the current thread's stack in the kernel.
// Loop bodies are global functions: the verifier checks each once, which lets long loops pass on Linux 5.10.
#pragma once

#include "probes/identity.h"
#include "probes/registers.h"
#include "probes/scratch.h"
#include "probes/user_memory.h"

#define PLACE_CACHE_BITS 15
#define FRAMES_A_CALL 4
#define MAX_RETURN_PROBE_DEPTH 16

// Shared by all CPUs with no lock: `check` folds in the other words, so a torn entry reads as a miss.
struct cached_place {
  __u64 check;
  __u64 words[3];
};
_Static_assert(sizeof(struct walk_place) == 3 * sizeof(__u64), "a place is cached as three words");

MAP(ARRAY_OF_MAPS, __u32, __u32, LB_MAX_CHUNKS, 0) table_chunks SEC(".maps");
MAP(ARRAY, __u32, struct lb_rule, LB_MAX_RULES, BPF_F_MMAPABLE) rules SEC(".maps");
MAP(LPM_TRIE, struct lb_code_key, struct lb_code, 1 << 22, BPF_F_NO_PREALLOC) code_ranges SEC(".maps");
MAP(ARRAY, __u32, struct cached_place, 1 << PLACE_CACHE_BITS, 0) place_cache SEC(".maps");

__noinline int table_word(__u32 index) {
  const __u32 chunk_index = index / LB_CHUNK_WORDS;
  const __u32 block_index = index / LB_BLOCK_WORDS % LB_CHUNK_BLOCKS;
  void* chunk = bpf_map_lookup_elem(&table_chunks, &chunk_index);
  if (!chunk) return 0;
  const __u32* block = bpf_map_lookup_elem(chunk, &block_index);
  return block ? (int)block[index % LB_BLOCK_WORDS] : 0;
}

static __always_inline __u32 walk_table_word(__u32 index) { return table_word(index); }
static __always_inline long walk_read_memory(void* to, __u32 size, __u64 address) {
  return bpf_probe_read_user(to, size, (void*)address);
}

__noinline int copy_hidden_stack(__u32 scratch_index) {
  struct scratch* scratch = scratch_at(scratch_index);
  if (!scratch) return -1;
  struct walk* walk = &scratch->walk;
  __u64 size = walk->copy_end - walk->copy_start;
  barrier_var(size);
  return size > sizeof(walk->copy) || read_hidden(walk->copy, size, walk->copy_start);
}

static __always_inline long walk_retry_copy(struct walk* walk) {
  return settings.reads_hidden_pages ? copy_hidden_stack(walk->owner) : -1;
}

static __always_inline int is_trampoline(__u64 pc) {
  struct task_struct* task = current_task();
  // With 52-bit addresses, the trampoline lies above the mask that the pc has been through.
  return pc == (BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr) & settings.address_mask);
}

// A return probe swaps a return address for the kernel's trampoline; this puts the real one in the walk.
__noinline int undo_return_probe(__u32 scratch_index) {
  struct scratch* scratch = scratch_at(scratch_index);
  if (!scratch) return 0;
  struct walk_registers* registers = &scratch->walk.registers;
  if (!is_trampoline(registers->pc)) return 0;
  struct task_struct* task = current_task();
  struct return_instance* instance = BPF_CORE_READ(task, utask, return_instances);
  for (int depth = 0; depth < MAX_RETURN_PROBE_DEPTH && instance; depth++) {
    if (BPF_CORE_READ(instance, stack) + CALL_PUSHES_BYTES == registers->sp) {
      registers->pc = BPF_CORE_READ(instance, orig_ret_vaddr) & settings.address_mask;
      return 1;
    }
    instance = BPF_CORE_READ(instance, next);
  }
  return 0;
}

// Fills the walk's place from the tables. Returns whether the pc lies in known code, so the answer may be cached.
__noinline int look_up_place(__u32 scratch_index) {
  struct scratch* scratch = scratch_at(scratch_index);
  if (!scratch) return 0;
  const struct lb_process* process = process_in(scratch->slot);
  if (!process) return 0;
  struct walk_place* place = &scratch->walk.place;
  const __u64 pc = walk_lookup_pc(&scratch->walk.registers);
  *place = (struct walk_place){.frame = pc & LB_ADDRESS_MASK};

  const struct lb_code_key key = {96, __builtin_bswap32(scratch->slot), __builtin_bswap64(pc)};
  const int fresh = process->code_mapped != process->code_seen && pc >= process->fresh_start && pc < process->fresh_end;
  const struct lb_code* code = fresh ? 0 : bpf_map_lookup_elem(&code_ranges, &key);
  if (code) {
    const __u32 rule_number = walk_find_rule(code, pc - code->bias);
    const struct lb_rule* rule = bpf_map_lookup_elem(&rules, &rule_number);
    place->frame = (__u64)code->module << LB_MODULE_SHIFT | ((pc - code->bias) & LB_ADDRESS_MASK);
    if (rule) place->rule = *rule;
  }
  if (place->rule.cfa_kind == LB_CFA_UNKNOWN && walk_is_signal_trampoline(scratch->walk.registers.pc)) {
    place->rule.cfa_kind = LB_CFA_SIGNAL;
  }
  return code != 0;
}

static __always_inline void find_place(struct scratch* scratch, __u32 scratch_index) {
  __u64* words = (__u64*)&scratch->walk.place;
  const __u64 key = (walk_lookup_pc(&scratch->walk.registers) ^ scratch->code_salt) * HASH_MULTIPLIER;
  const __u32 index = key >> (64 - PLACE_CACHE_BITS);
  volatile struct cached_place* cached = bpf_map_lookup_elem(&place_cache, &index);
  if (!cached) return;
  words[0] = cached->words[0];
  words[1] = cached->words[1];
  words[2] = cached->words[2];
  if ((cached->check ^ words[0] ^ words[1] ^ words[2]) == key) return;

  if (!look_up_place(scratch_index)) {
    if (undo_return_probe(scratch_index)) look_up_place(scratch_index);
    return;
  }
  cached->words[0] = words[0];
  cached->words[1] = words[1];
  cached->words[2] = words[2];
  cached->check = key ^ words[0] ^ words[1] ^ words[2];
}

static __always_inline void push_frame(struct lb_site_event* site, __u64 frame) {
  const __u32 depth = site->stack.depth;
  if (depth >= LB_MAX_WORDS) return;
  site->stack.frames[depth] = frame;
  site->stack.depth = depth + 1;
  site->hash = mix(site->hash, frame);
}

static __always_inline int walk_one_frame(struct scratch* scratch, __u32 scratch_index) {
  if (scratch->site.stack.depth >= LB_MAX_FRAMES) return WALK_BROKEN;
  if (scratch->walk.registers.sp >= scratch->stop_sp) return WALK_COMPLETE;
  find_place(scratch, scratch_index);
  scratch->stack_pointers[scratch->site.stack.depth & (LB_MAX_FRAMES - 1)] = scratch->walk.registers.sp;
  scratch->met_interpreter |= scratch->walk.place.frame >> LB_MODULE_SHIFT == scratch->interpreter_module;
  push_frame(&scratch->site, scratch->walk.place.frame);
  return walk_step(&scratch->walk);
}

// Where returns are guarded against speculation, a call costs as much as a frame.
__noinline int walk_some_frames(__u32 scratch_index) {
  struct scratch* scratch = scratch_at(scratch_index);
  int result = scratch ? WALK_CONTINUE : WALK_BROKEN;
  for (int frame = 0; frame < FRAMES_A_CALL && result == WALK_CONTINUE; frame++) {
    result = walk_one_frame(scratch, scratch_index);
  }
  return result;
}

// Walks to the thread's first frame, or to the first frame at or above `stop_sp`.
__noinline int walk_frames(__u32 scratch_index) {
  for (int depth = 0; depth < LB_MAX_FRAMES; depth += FRAMES_A_CALL) {
    const int result = walk_some_frames(scratch_index);
    if (result != WALK_CONTINUE) return result;
  }
  return WALK_BROKEN;
}

static __always_inline void begin_site(struct scratch* scratch, __u32 slot) {
  scratch->slot = slot;
  scratch->site.stack.depth = scratch->native_depth = 0;
  scratch->site.stack.complete = 1;
  scratch->site.hash = 0;
}

static __always_inline void begin_walk(struct scratch* scratch, const struct thread* thread,
                                       const struct lb_process* process) {
  begin_site(scratch, thread->slot);
  scratch->code_salt = process->code_salt;
  scratch->stop_sp = ~0ULL;
  scratch->interpreter_module = process->python.module;
  scratch->met_interpreter = 0;
  scratch->walk.registers = thread->frame;
  scratch->walk.address_mask = settings.address_mask;
  scratch->walk.copy_end = 0;
}

// How many frames lie inside the view's call, if it is still on the stack; else 0.
// An exception or a longjmp ends a call with no return to be seen.
__noinline int frames_inside_call(__u32 view) {
  struct thread* thread = current_thread();
  const struct lb_process* process = thread ? process_in(thread->slot) : 0;
  if (!process) return 0;
  const struct call* call = call_in(thread, view);
  if (call->state == CALL_NONE || thread->frame.sp > call->cfa) return 0;
  const int awaited = call->state == CALL_AWAITED;
  const int index = claim_scratch();
  struct scratch* scratch = scratch_at(index);
  if (!scratch) return awaited;
  begin_walk(scratch, thread, process);
  scratch->stop_sp = call->cfa;
  const int result = walk_frames(index);
  undo_return_probe(index);
  const struct walk_registers* end = &scratch->walk.registers;
  const int found = end->sp == call->cfa && end->pc == call->return_address;
  const int undecided = result == WALK_BROKEN || end->sp_guessed;
  // A tail call has taken the place of the call's own frame.
  const int frames = scratch->site.stack.depth ? (int)scratch->site.stack.depth : 1;
  release_scratch(scratch);
  if (undecided) return awaited;
  return found ? frames : 0;
}
