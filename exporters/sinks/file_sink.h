// Writes the last snapshot to files, each in the format of its extension.
#pragma once

#include "exporters/common/writer.h"
#include "session/sink.h"

namespace livebytes {

// Logs what became of each. One that fails does not cost the others. Returns whether all were written.
bool write_files(const std::vector<std::string>& paths, const Snapshot& snapshot, const ExportOptions& options);

class FileSink : public SnapshotSink {
 public:
  FileSink(std::vector<std::string> paths, ExportOptions options) : paths_(std::move(paths)), options_(options) {}

  [[nodiscard]] WaitsFor waits_for() const override { return WaitsFor::kDisk; }
  void take(const SnapshotRef& /*snapshot*/) override {}
  bool finish(const SnapshotRef& last) override { return write_files(paths_, *last, options_); }

 private:
  std::vector<std::string> paths_;
  ExportOptions options_;
};

}  // namespace livebytes
