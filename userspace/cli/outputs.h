// What a command leaves behind: the files of -o, recordings among them, and the exit status of --fail-on.
#pragma once

#include "cli/flags.h"
#include "exporters/files/formats.h"
#include "recording/recorder.h"

namespace livebytes {

class Outputs {
 public:
  // -o, with recordings, and what governs them.
  FlagGroup tracing_flags();
  // -o, without recordings.
  FlagGroup report_flags();

  // Before any work is done.
  [[nodiscard]] Status check() const;
  [[nodiscard]] bool empty() const { return files_.empty() && recordings_.empty(); }

  // Adds to the recordings. One that fails says so once, and is tried again next time.
  void record(const Snapshot& snapshot);
  // Records the last snapshot, writes the other files from it, and returns the exit status.
  int finish(const Snapshot& snapshot, const ExportOptions& options);

 private:
  struct Recording {
    std::string path;
    std::unique_ptr<Recorder> recorder;
    bool up_to_date = false;
    bool told_of_failure = false;
    bool told_of_cap = false;
  };

  Flag fail_on_flag();
  Status add_to(Recording& recording, const Snapshot& snapshot) const;

  std::vector<std::string> files_;
  std::vector<Recording> recordings_;
  RecorderOptions recorder_options_;
  std::vector<std::string_view> fail_on_;
};

}  // namespace livebytes
