// Tells when a process's code has changed, where no hook on system calls does.
#pragma once

#include "base/clock.h"
#include "sources/bpf/follow/process_slot.h"

namespace livebytes {

// The probes see a loader take addresses for a library, but not the code arrive there. That shows in the size of all
// the process's code. Calls that take a `tid` read the process through that thread.
class CodeWatch {
 public:
  CodeWatch(const Kernel& kernel, ProcessSlot& slot)
      : slot_(slot), needed_(kernel.programs->settings().hooks_system_calls == 0) {}

  // Whether it has lately made a mapping that code may follow. This reads only shared memory.
  bool expects_code(Duration now);
  [[nodiscard]] bool has_changed(int tid) const;

  // Call these around each reading of its mappings.
  void begin_reading(int tid);
  void end_reading(int tid);

 private:
  ProcessSlot& slot_;
  const bool needed_;
  std::uint64_t ranges_seen_ = 0;
  Duration expected_until_{};
};

}  // namespace livebytes
