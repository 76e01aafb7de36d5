// Adds each snapshot to a recording. If that fails it says so once, and tries again with the next.
#pragma once

#include "base/unique_fd.h"
#include "recording/recorder.h"
#include "session/sink.h"

namespace livebytes {

class RecordingSink : public SnapshotSink {
 public:
  RecordingSink(std::string path, RecorderOptions options) : path_(std::move(path)), options_(options) {}

  [[nodiscard]] WaitsFor waits_for() const override { return WaitsFor::kDisk; }
  void take(const SnapshotRef& snapshot) override { record(*snapshot); }
  bool finish(const SnapshotRef& last) override;
  void note_skipped(std::uint64_t snapshots) override;

 private:
  Status add(const Snapshot& snapshot);
  bool record(const Snapshot& snapshot);

  std::string path_;
  RecorderOptions options_;
  UniqueFd mark_;  // closed last, as closing it drops the locks that SQLite has on the file
  std::unique_ptr<Recorder> recorder_;
  std::uint64_t skipped_ = 0;
  bool told_of_failure_ = false;
  bool told_of_cap_ = false;
};

}  // namespace livebytes
