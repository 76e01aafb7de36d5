// Watches the system calls that change a traced process's mappings.
#pragma once

#include "probes/lifecycle.h"
#include "probes/registers.h"

#define PROT_EXEC 0x4
#define MAP_ANONYMOUS 0x20
#define MAX_ERRNO 4095

// Every system call on the machine comes here, so the first test must reject nearly all.
static __always_inline void handle_syscall_exit(const struct pt_regs* registers, __u64 result) {
  if (READ_REGISTER(registers, REGISTER_SYSCALL_NUMBER) != SYSCALL_MMAP || result >= (__u64)-MAX_ERRNO) return;
  if (!(READ_REGISTER(registers, SYSCALL_ARGUMENT_2) & PROT_EXEC)) return;
  const __u32* slot = slot_of(current_task());
  struct lb_process* process = slot ? process_in(*slot) : 0;
  if (!process) return;
  const int from_file = !(READ_REGISTER(registers, SYSCALL_ARGUMENT_3) & MAP_ANONYMOUS);
  handle_code_mapped(*slot, process, result, result + READ_REGISTER(registers, SYSCALL_ARGUMENT_1), from_file);
}
