// The processes that the kernel follows, each in a slot of shared memory.
#pragma once

#include <optional>

#include "sources/bpf/kernel/programs.h"

namespace livebytes {

class SlotPool {
 public:
  explicit SlotPool(const Programs& programs) : programs_(programs) {}
  Status open();

  // Fails with EEXIST if the kernel follows the process already; its event is then on the way.
  Result<std::uint32_t> follow(int pid);
  // For a process whose exit the kernel did not report.
  void unfollow(int pid, std::uint32_t slot);
  void release(std::uint32_t slot);

  lb_process& operator[](std::uint32_t slot) const { return slots_[slot]; }
  [[nodiscard]] lb_cost cost_of(std::uint32_t slot) const;

 private:
  const Programs& programs_;
  std::shared_ptr<lb_process[]> slots_;
};

}  // namespace livebytes
