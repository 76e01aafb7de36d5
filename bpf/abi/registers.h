// What registers.bpf.c writes for each thread.
#pragma once

#include <linux/types.h>

// arm64's pt_regs begins with this many words for a program's registers, and x86-64's with 21.
#define LB_MAX_REGISTER_WORDS 34

struct lb_thread_registers {
  __u32 tid;
  __u32 word_count;
  __u64 thread_pointer;
  __u64 words[LB_MAX_REGISTER_WORDS];
};
