// The one snapshot of inspect: the censuses of some running processes, or of a core.
#pragma once

#include "census/live_census.h"
#include "session/source.h"

namespace livebytes {

class InspectionSource : public Source {
 public:
  // Each waits for its census, and gives up when `interrupt_fd` is readable.
  Status add_running(int pid, const LiveCensusOptions& options, int interrupt_fd);
  Status add_core(const std::string& path, const std::string& root, const CensusOptions& options, int interrupt_fd);
  void warn(Warning warning) { warnings_.push_back(std::move(warning)); }

  [[nodiscard]] bool empty() const { return inspected_.empty(); }
  [[nodiscard]] ViewSet views() const override { return views_; }
  void collect(SnapshotBuilder& builder) override;

 private:
  void add(Process process, Census census);

  ViewSet views_{View::kObjects};
  std::vector<std::pair<Process, Census>> inspected_;
  std::vector<Warning> warnings_;
};

}  // namespace livebytes
