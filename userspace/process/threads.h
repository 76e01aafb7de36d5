// Where each thread of a process stands, and what its registers hold.
#pragma once

#include <span>

#include "elf/elf_file.h"

namespace livebytes {

struct ThreadState {
  int tid = 0;
  std::string name;
  bool is_waiting = false;  // in a system call
  // Each is 0 where it is unknown.
  std::uint64_t pc = 0, sp = 0, thread_pointer = 0;
  std::vector<std::uint64_t> registers;  // the general ones, by their DWARF numbers; empty if unknown
  std::vector<std::uint64_t> vector_registers;
  std::vector<std::uint64_t> call_arguments;
  Cpu cpu = kHostCpu;

  // Takes the words of a user_regs_struct, or of the kernel's pt_regs, which begins alike.
  void set_registers(Cpu its_cpu, std::span<const std::uint64_t> words);
  // All that it may still use of what its registers are known to hold.
  [[nodiscard]] std::vector<std::uint64_t> held_values() const;
};

// What /proc tells without a pause: of a thread that waits, its stack pointer and its call's arguments.
std::vector<ThreadState> read_threads(int pid);
// Only for a thread that the calling one has stopped with ptrace.
void read_stopped_registers(ThreadState& thread);

}  // namespace livebytes
