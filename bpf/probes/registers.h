// Each CPU's registers and calling conventions, for functions and for system calls.
#pragma once

#include "abi/point.h"
#include "probes/kernel_types.h"
#include "unwind/walk.h"

#if defined(__TARGET_ARCH_arm64)

struct pt_regs {
  __u64 x[29], fp, lr, sp, pc, pstate, orig_x0;
  __s32 syscall_number;
};

#define SYSCALL_BRK 214
#define SYSCALL_MUNMAP 215
#define SYSCALL_MREMAP 216
#define SYSCALL_MMAP 222
#define SYSCALL_MADVISE 233

// How far a function's first instruction finds the stack pointer below its caller's.
#define CALL_PUSHES_BYTES 0

#define KERNEL_ARGUMENTS(registers) (registers)->x[0], (registers)->x[1], (registers)->x[2]
#define REGISTER_RESULT x[0]
#define REGISTER_SYSCALL_NUMBER syscall_number
#define SYSCALL_ARGUMENT_0 orig_x0
#define SYSCALL_ARGUMENT_1 x[1]
#define SYSCALL_ARGUMENT_2 x[2]
#define SYSCALL_ARGUMENT_3 x[3]

static __always_inline void copy_registers(const struct pt_regs* registers, __u64* copy) {
  const __u64* words = (const __u64*)registers;
#pragma unroll
  for (int i = 0; i < LB_REGISTERS; i++) copy[i] = i == LB_ZERO_REGISTER ? 0 : words[i];
}

// As an lb_condition numbers its rows.
static __always_inline __u32 row_of_flags(const struct pt_regs* registers) { return registers->pstate >> 28 & 0xf; }

#define READ_LINK_REGISTER(registers) READ_REGISTER(registers, lr)
static __always_inline __u64 thread_pointer(struct task_struct* task) {
  return BPF_CORE_READ(task, thread.uw.tp_value);
}

#else

struct pt_regs {
  __u64 r15, r14, r13, r12, fp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, pc, cs, flags, sp, ss;
};

#define SYSCALL_MMAP 9
#define SYSCALL_MUNMAP 11
#define SYSCALL_BRK 12
#define SYSCALL_MREMAP 25
#define SYSCALL_MADVISE 28

#define CALL_PUSHES_BYTES 8

#define KERNEL_ARGUMENTS(registers) (registers)->di, (registers)->si, (registers)->dx
#define REGISTER_RESULT ax
#define REGISTER_SYSCALL_NUMBER orig_ax
#define SYSCALL_ARGUMENT_0 di
#define SYSCALL_ARGUMENT_1 si
#define SYSCALL_ARGUMENT_2 dx
#define SYSCALL_ARGUMENT_3 r10

static __always_inline void copy_registers(const struct pt_regs* registers, __u64* copy) {
  const __u64* words = (const __u64*)registers;
#pragma unroll
  for (int i = 0; i < LB_X86_SP; i++) copy[i] = words[i];
  copy[LB_X86_SP] = registers->sp;
}

static __always_inline __u32 row_of_flags(const struct pt_regs* registers) {
  const __u64 flags = registers->flags;
  return (flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 0xc) | (flags >> 7 & 0x10);
}

#define READ_LINK_REGISTER(registers) 0
static __always_inline __u64 thread_pointer(struct task_struct* task) { return BPF_CORE_READ(task, thread.fsbase); }

#endif

// Reads one field of registers that are not the program's context.
#define READ_REGISTER(registers, field)                                \
  ({                                                                   \
    __typeof__(((struct pt_regs*)0)->field) value = 0;                 \
    bpf_probe_read_kernel(&value, sizeof(value), &(registers)->field); \
    value;                                                             \
  })

#define SYSCALL_PROCESS_MADVISE 440
#define MADV_PAGEOUT 21
#define PROT_WRITE 0x2
#define PROT_EXEC 0x4
#define MAP_SHARED 0x1
#define MAP_PRIVATE 0x2
#define MAP_ANONYMOUS 0x20
#define MAP_STACK 0x20000
// The kernel ignores it, but glibc's loader still sets it.
#define MAP_DENYWRITE 0x800

// Where a thread was when it entered the kernel.
static __always_inline struct walk_registers interrupted_frame(const struct pt_regs* registers) {
  return (struct walk_registers){.pc = READ_REGISTER(registers, pc),
                                 .sp = READ_REGISTER(registers, sp),
                                 .fp = READ_REGISTER(registers, fp),
                                 .lr = READ_LINK_REGISTER(registers),
                                 .interrupted = 1};
}
