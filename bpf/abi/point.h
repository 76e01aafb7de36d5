// A point is one probed instruction: what a hit there means, and where the call's values then lie.
// A probe's attach cookie is the number of its point.
#pragma once

#include "abi/probe.h"

#define LB_MAX_POINTS 16384

// On arm64, registers have their own numbers, and the stack pointer is 31.
#define LB_REGISTERS 32
enum lb_x86_register {
  LB_X86_R15,
  LB_X86_R14,
  LB_X86_R13,
  LB_X86_R12,
  LB_X86_BP,
  LB_X86_BX,
  LB_X86_R11,
  LB_X86_R10,
  LB_X86_R9,
  LB_X86_R8,
  LB_X86_AX,
  LB_X86_CX,
  LB_X86_DX,
  LB_X86_SI,
  LB_X86_DI,
  LB_X86_SP,
};
// Reads as 0, so that a missing register needs no test. arm64's x17 is the linker's, and holds nothing for long.
#define LB_ZERO_REGISTER 17

// base + (index << shift) + offset, or the word at that address.
struct lb_operand {
  __u8 base;
  __u8 index;
  __u8 shift;
  __u8 loads;
  __s32 offset;
};

// A branch is taken if its row's bit is set in `table`. With a mask, the row is whether `reg` has any of its bits.
// Without, it is the flags: carry, parity, zero, sign and overflow from the lowest bit on x86-64, and NZCV on arm64.
struct lb_condition {
  __u64 mask;
  __u32 table;
  __u32 reg;
};

enum lb_begins {
  LB_BEGINS_NEVER,
  LB_BEGINS_ALWAYS,
  LB_BEGINS_IF_ENDING,  // the one hit tells of the whole call
};

// What follows for the call from the way that the instruction goes.
enum lb_ending_kind {
  LB_ENDING_NONE,
  LB_ENDING_RESULT,  // it will return the value
  LB_ENDING_BLOCK,   // it will store the value through its out pointer; or fail, if that is 0
  LB_ENDING_ESCAPE,  // it jumps to code whose exits are unknown
};

struct lb_ending {
  struct lb_operand value;
  __u64 kind;
};

struct lb_point {
  struct lb_probe probe;
  __u32 begins;
  __u32 stepped;  // the kernel must single-step the instruction, which costs a second trap
  // The caller's frame.
  struct lb_operand cfa;
  struct lb_operand return_address;
  struct lb_operand caller_fp;
  struct lb_operand arguments[LB_MAX_ARGUMENTS];
  struct lb_condition condition;
  struct lb_ending endings[2];  // if the branch is not taken, or there is none; and if it is
};

// Stands in for the cookie on kernels that have none.
struct lb_point_key {
  __u64 address;
  __u64 process_slot;
};
