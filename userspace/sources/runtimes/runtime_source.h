// The managed heaps of the processes that earlier sources have found, and the go view.
#pragma once

#include "runtimes/runtimes.h"
#include "session/source.h"

namespace livebytes {

class RuntimeSource : public Source {
 public:
  explicit RuntimeSource(const ViewSet& asked) : shows_go_(asked.contains(View::kGo)), is_alone_(asked.size() == 1) {}

  // Beside others, the view is left out until there is a Go program.
  [[nodiscard]] ViewSet views() const override { return shows_go_ && is_alone_ ? ViewSet{View::kGo} : ViewSet(); }
  void collect(SnapshotBuilder& builder) override;
  void stop() override { is_last_ = true; }

 private:
  struct Known {
    std::uint32_t snapshots = 0;
    std::optional<FoundRuntime> found;
    std::optional<RuntimeReading> reading;  // the last, which stands once the process has ended
    std::optional<Warning> trouble, lack_of_frames;
    Duration read_at{}, cost{};
  };

  void update(const Process& process, Known& known, std::int64_t managed_count) const;
  static Status read(const Process& process, int tid, RuntimeReader& reader, Known& known);
  void add(const Known& known, Process& process, SnapshotBuilder& builder) const;

  const bool shows_go_, is_alone_;
  bool is_last_ = false;
  std::map<ProcessId, Known> known_;
};

}  // namespace livebytes
