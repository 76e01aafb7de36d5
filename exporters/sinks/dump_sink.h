// Writes a recording and a profile when a process crashes or nears its memory limit, keeping only the latest few.
#pragma once

#include <set>

#include "base/error.h"
#include "session/sink.h"

namespace livebytes {

struct DumpOptions {
  std::string folder;
  std::size_t most = 10;
  View view;  // of the profile
};

Status check_dump_folder(const std::string& folder);

class DumpSink : public SnapshotSink {
 public:
  explicit DumpSink(DumpOptions options) : options_(std::move(options)) {}

  [[nodiscard]] WaitsFor waits_for() const override { return WaitsFor::kDisk; }
  void take(const SnapshotRef& snapshot) override;
  // A dump that fails is logged, but is no failure of the command.
  bool finish(const SnapshotRef& last) override {
    take(last);
    return true;
  }

 private:
  void dump_crashes(const Snapshot& snapshot);
  void dump_near_limits(const Snapshot& snapshot);
  void dump(const Snapshot& snapshot, const Process& process, std::string_view reason) const;
  [[nodiscard]] Status write(Snapshot snapshot, const Process& process, const std::string& stem) const;
  void remove_oldest() const;

  DumpOptions options_;
  std::set<Owner> crashed_;
  std::set<std::optional<CgroupId>> cgroups_near_limit_;
};

}  // namespace livebytes
