// The kernel's own accounts of the processes that earlier sources have found, and of their cgroups.
#pragma once

#include "process/process_meter.h"
#include "session/source.h"
#include "sources/accounts/low_watcher.h"

namespace livebytes {

class AccountSource : public Source {
 public:
  explicit AccountSource(Duration interval) : watcher_(interval) {}

  [[nodiscard]] ViewSet views() const override { return {}; }
  void collect(SnapshotBuilder& builder) override;

 private:
  // What was last known of a process, which stands once it has ended.
  struct Remembered {
    Process figures;
    std::optional<MemoryCgroups> cgroups;
    bool has_ended = false;
  };

  enum class Stage : std::uint8_t { kRunning, kFrozen, kEnded };

  // Returns a thread that still runs.
  std::optional<int> measure(Process& process, Remembered& remembered);
  std::optional<CgroupId> add_cgroup(SnapshotBuilder& builder, const CgroupFolder& folder, Stage stage);
  void add_leavings(SnapshotBuilder& builder, Leavings leavings);

  LowWatcher watcher_;
  CgroupCache cgroup_cache_;
  std::map<ProcessId, Remembered> processes_;
  std::map<std::string, Cgroup> accounts_, last_accounts_;  // by path
  LowWatcher::Watches watches_, last_watches_;
};

}  // namespace livebytes
