// What the walker must know of each CPU's stack layout.
#pragma once

#include <linux/types.h>

#define SMALLEST_PAGE 4096ULL

#if defined(__TARGET_ARCH_arm64) || (!defined(__bpf__) && defined(__aarch64__))

#define CPU_HAS_LINK_REGISTER 1
// From the stack pointer at the signal trampoline: siginfo (128), the ucontext's head (176), the fault address (8).
#define CPU_SIGNAL_REGISTERS 312
#define CPU_SIGNAL_FP (CPU_SIGNAL_REGISTERS + 29 * 8)
#define CPU_SIGNAL_LR (CPU_SIGNAL_REGISTERS + 30 * 8)
#define CPU_SIGNAL_SP (CPU_SIGNAL_REGISTERS + 31 * 8)
#define CPU_SIGNAL_PC (CPU_SIGNAL_REGISTERS + 32 * 8)
// mov x8, #139; svc #0
#define CPU_SIGRETURN_CODE 0xd4000001d2801168ULL
// Go saves two words for a call of C: the goroutine, and the depth of its stack.
#define CPU_GOROUTINE 0
#define CPU_GOROUTINE_DEPTH 8

#else

#define CPU_HAS_LINK_REGISTER 0
// From the stack pointer at the signal trampoline: the ucontext's head (40), then its general registers.
#define CPU_SIGNAL_REGISTERS 40
#define CPU_SIGNAL_FP (CPU_SIGNAL_REGISTERS + 10 * 8)
#define CPU_SIGNAL_LR 0
#define CPU_SIGNAL_SP (CPU_SIGNAL_REGISTERS + 15 * 8)
#define CPU_SIGNAL_PC (CPU_SIGNAL_REGISTERS + 16 * 8)
// mov $15, %rax; and the first byte of syscall
#define CPU_SIGRETURN_CODE 0x0f0000000fc0c748ULL
#define CPU_GOROUTINE 8
#define CPU_GOROUTINE_DEPTH 0

#endif
