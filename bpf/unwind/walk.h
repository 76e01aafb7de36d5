// The stack walker, one frame at a time. It also compiles for the host, where tests supply the hooks.
#pragma once

#include "abi/unwind.h"
#include "unwind/cpu.h"

#define WALK_INLINE static inline __attribute__((always_inline))
#define WALK_COPY_BYTES 1024
// A frame pointer that leaps further than this is taken for data.
#define WALK_MAX_GUESSED_FRAME (1 << 20)

struct walk_registers {
  __u64 pc;
  __u64 sp;
  __u64 fp;
  __u64 lr;  // 0 where unknown
  // The pc is the next instruction to run, rather than a return address.
  __u32 interrupted;
  // A frame pointer gives no exact stack pointer on arm64.
  __u32 sp_guessed;
};

// What is known of one address.
struct walk_place {
  __u64 frame;
  struct lb_rule rule;
};

struct walk {
  struct walk_registers registers;
  struct walk_place place;
  __u64 address_mask;  // strips the signature from a signed return address
  // The stack is read in blocks, as one read costs about as much as a whole step.
  __u64 copy_start;
  __u64 copy_end;
  __u64 copy[WALK_COPY_BYTES / 8];
  __u32 owner;  // for the hooks' own use
};

enum walk_result { WALK_CONTINUE, WALK_COMPLETE, WALK_BROKEN };

// Hooks. The first two return 0 on success; the third returns 0 for a word that does not exist.
static long walk_read_memory(void* to, __u32 size, __u64 address);
// Tries harder to fill the copy, whose start and end are set.
static long walk_retry_copy(struct walk* walk);
static __u32 walk_table_word(__u32 index);

WALK_INLINE int walk_read_stack(struct walk* walk, __u64 address, __u64* value) {
  if (address & 7) return 0;
  if (address < walk->copy_start || address >= walk->copy_end) {
    // The next page may not exist, and one bad byte fails the whole read.
    __u64 size = SMALLEST_PAGE - (address & (SMALLEST_PAGE - 1));
    __asm__ volatile("" : "+r"(size));
    if (size > WALK_COPY_BYTES) size = WALK_COPY_BYTES;
    walk->copy_start = address;
    walk->copy_end = address + size;
    if (walk_read_memory(walk->copy, size, address) && walk_retry_copy(walk)) {
      walk->copy_end = 0;
      return 0;
    }
  }
  *value = walk->copy[((address - walk->copy_start) / 8) & (WALK_COPY_BYTES / 8 - 1)];
  return 1;
}

// A call that never returns can end a function, so its return address may belong to the next one.
WALK_INLINE __u64 walk_lookup_pc(const struct walk_registers* registers) {
  return registers->interrupted ? registers->pc : registers->pc - 1;
}

// The number of the rule for an ELF address, or 0.
WALK_INLINE __u32 walk_find_rule(const struct lb_code* code, __u64 address) {
  const __u64 page = (address >> LB_PAGE_SHIFT) - code->first_page;
  if (page >= code->page_count) return 0;
  const __u32 start = code->table_start;
  const __u32 wanted = address & 0xffff;
  // Each page begins with a row for its first byte, so the answer is always in [low, high).
  __u32 low = walk_table_word(start + page);
  __u32 high = walk_table_word(start + page + 1);
  for (int round = 0; round < LB_PAGE_SHIFT && low + 1 < high; round++) {
    const __u32 middle = low + (high - low) / 2;
    if (walk_table_word(start + middle) >> 16 <= wanted) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return walk_table_word(start + low) & 0xffff;
}

WALK_INLINE enum walk_result walk_leave_signal_frame(struct walk* walk) {
  struct walk_registers* registers = &walk->registers;
  const __u64 context = registers->sp;
  if (!walk_read_stack(walk, context + CPU_SIGNAL_FP, &registers->fp)) return WALK_BROKEN;
  if (CPU_HAS_LINK_REGISTER && !walk_read_stack(walk, context + CPU_SIGNAL_LR, &registers->lr)) return WALK_BROKEN;
  if (!walk_read_stack(walk, context + CPU_SIGNAL_SP, &registers->sp)) return WALK_BROKEN;
  if (!walk_read_stack(walk, context + CPU_SIGNAL_PC, &registers->pc)) return WALK_BROKEN;
  registers->interrupted = 1;
  registers->sp_guessed = 0;
  return WALK_CONTINUE;
}

// For JIT code and whatever else has no table.
WALK_INLINE enum walk_result walk_follow_frame_pointer(struct walk* walk) {
  struct walk_registers* registers = &walk->registers;
  const __u64 record = registers->fp;
  if (record < registers->sp || record - registers->sp > WALK_MAX_GUESSED_FRAME) return WALK_BROKEN;
  if (!walk_read_stack(walk, record, &registers->fp)) return WALK_BROKEN;
  if (!walk_read_stack(walk, record + 8, &registers->pc)) return WALK_BROKEN;
  registers->pc &= walk->address_mask;
  registers->sp = record + 16;
  registers->lr = 0;
  registers->interrupted = 0;
  registers->sp_guessed = CPU_HAS_LINK_REGISTER;
  return registers->pc ? WALK_CONTINUE : WALK_BROKEN;
}

// A goroutine's stack can move, so Go keeps its depth from the top, which is the goroutine's second word. Where C is
// called from no goroutine, it keeps the stack pointer itself.
WALK_INLINE int walk_find_goroutine_stack(struct walk* walk, __u64* sp) {
  const __u64 saved = walk->registers.sp + walk->place.rule.cfa_addend;
  __u64 goroutine = 0;
  __u64 depth = 0;
  if (walk->registers.interrupted || !walk_read_stack(walk, saved + CPU_GOROUTINE, &goroutine) ||
      !walk_read_stack(walk, saved + CPU_GOROUTINE_DEPTH, &depth))
    return 0;
  *sp = depth;
  if (!goroutine) return 1;
  if (!walk_read_stack(walk, goroutine + 8, sp)) return 0;
  *sp -= depth;
  return 1;
}

WALK_INLINE int walk_find_cfa(struct walk* walk, __u64* cfa) {
  const struct walk_registers* registers = &walk->registers;
  const struct lb_rule* rule = &walk->place.rule;
  if (CPU_HAS_LINK_REGISTER && registers->sp_guessed) {
    // The frame pointer addresses the saved frame pointer, whose distance from the CFA the rule gives.
    *cfa = registers->fp - rule->fp_offset;
    return rule->fp_kind == LB_SAVED_AT_CFA;
  }
  const __u8 kind = rule->cfa_kind;
  if (kind == LB_CFA_GOROUTINE) {
    if (!walk_find_goroutine_stack(walk, cfa)) return 0;
    *cfa += rule->cfa_offset;
    return 1;
  }
  *cfa = (kind == LB_CFA_FP || kind == LB_CFA_AT_FP ? registers->fp : registers->sp) + rule->cfa_offset;
  if (kind == LB_CFA_PLT && (registers->pc & 15) >= rule->cfa_addend) *cfa += 8;
  if (kind == LB_CFA_AT_SP || kind == LB_CFA_AT_FP) {
    if (!walk_read_stack(walk, *cfa, cfa)) return 0;
    *cfa += rule->cfa_addend;
  }
  return 1;
}

// Moves the registers to the caller's frame by the rule in `walk->place`.
WALK_INLINE enum walk_result walk_step(struct walk* walk) {
  struct walk_registers* registers = &walk->registers;
  const struct lb_rule* rule = &walk->place.rule;
  if (rule->cfa_kind == LB_CFA_FIRST_FRAME) return WALK_COMPLETE;
  if (rule->cfa_kind == LB_CFA_UNSUPPORTED) return WALK_BROKEN;
  if (rule->cfa_kind == LB_CFA_SIGNAL) return walk_leave_signal_frame(walk);
  if (rule->cfa_kind == LB_CFA_UNKNOWN) return walk_follow_frame_pointer(walk);

  __u64 cfa = 0;
  if (!walk_find_cfa(walk, &cfa)) return WALK_BROKEN;
  // The saved frame pointer lies below the return address, so reading it first brings both into the copy.
  if (rule->fp_kind == LB_SAVED_LOST) {
    registers->fp = 0;
  } else if (rule->fp_kind != LB_SAVED_IN_REGISTER) {
    const __u64 base = rule->fp_kind == LB_SAVED_AT_CFA ? cfa : registers->fp;
    if (!walk_read_stack(walk, base + rule->fp_offset, &registers->fp)) return WALK_BROKEN;
  }
  if (rule->ra_kind == LB_SAVED_AT_CFA) {
    if (!walk_read_stack(walk, cfa + rule->ra_offset, &registers->pc)) return WALK_BROKEN;
  } else {
    if (!registers->lr) return WALK_BROKEN;
    registers->pc = registers->lr;
  }
  registers->pc &= walk->address_mask;
  registers->sp = cfa;
  registers->lr = 0;
  registers->interrupted = 0;
  registers->sp_guessed = 0;
  return registers->pc ? WALK_CONTINUE : WALK_COMPLETE;
}

// Signal trampolines of musl and of arm64's vDSO have no table, so they are known by their code.
WALK_INLINE int walk_is_signal_trampoline(__u64 pc) {
  __u64 code = 0;
  return !walk_read_memory(&code, sizeof(code), pc) && code == CPU_SIGRETURN_CODE;
}
