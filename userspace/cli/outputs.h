// The flags that say what a command leaves behind: the files of -o, a recording, profiles in a store, and the exit
// status of --fail-on.
#pragma once

#include "cli/flags.h"
#include "exporters/common/writer.h"
#include "exporters/push/options.h"
#include "exporters/terminal/options.h"
#include "recording/recorder.h"
#include "session/session.h"

namespace livebytes {

class Outputs {
 public:
  // -o, with recordings, and what governs them; and --push-*.
  FlagGroup tracing_flags();
  // -o, without recordings.
  FlagGroup report_flags();

  // What becomes of a recording that is in the way, without --force.
  enum class Existing : std::uint8_t { kRefused, kMovedAside };

  // Before any work is done.
  [[nodiscard]] Status check(Existing existing = Existing::kRefused) const;
  // Whether it writes no file.
  [[nodiscard]] bool empty() const { return files_.empty() && !recording_; }
  [[nodiscard]] bool pushes() const { return !push_.urls.empty(); }
  // Whether --fail-on gives its very name.
  [[nodiscard]] bool names(FindingKind kind) const { return named_.contains(kind); }
  [[nodiscard]] std::vector<std::string> recordings() const {
    return recording_ ? std::vector{*recording_} : std::vector<std::string>();
  }
  [[nodiscard]] bool replaces_recording() const { return recorder_options_.replace; }
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }

  void add_sinks(Session& session, const ExportOptions& options) const;

  // Also logs the finding that --fail-on matches, if there is one.
  [[nodiscard]] int exit_status(const Snapshot& last, bool all_written) const;

 private:
  Flag fail_on_flag();

  std::vector<std::string> files_;
  std::optional<std::string> recording_;
  RecorderOptions recorder_options_;
  PushOptions push_;
  std::set<FindingKind> fail_on_, named_;
};

// --top, --plain and --all-frames.
std::vector<Flag> detail_flags(TerminalOptions& options);
Flag sort_flag(TerminalOptions& options);

}  // namespace livebytes
