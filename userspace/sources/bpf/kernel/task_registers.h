// Reads the registers of a running process's threads through a BPF iterator, which disturbs none of them.
#pragma once

#include <memory>

#include "process/threads.h"

struct registers_bpf;

namespace livebytes {

class TaskRegisters {
 public:
  // Null before Linux 5.15, or without the right to load BPF.
  static std::unique_ptr<TaskRegisters> load();
  TaskRegisters(const TaskRegisters&) = delete;
  TaskRegisters& operator=(const TaskRegisters&) = delete;
  ~TaskRegisters();

  // Those of a thread that is running now are from its last system call or clock tick.
  void read(int pid, std::vector<ThreadState>& threads);

 private:
  explicit TaskRegisters(registers_bpf* skeleton) : skeleton_(skeleton) {}

  registers_bpf* skeleton_;
};

}  // namespace livebytes
