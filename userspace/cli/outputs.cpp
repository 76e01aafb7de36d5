#include "cli/outputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/units.h"

namespace livebytes {

Flag Outputs::fail_on_flag() {
  return {"--fail-on", "KINDS", "Exit with status 3 after a finding of these kinds, such as growth, or any",
          each([this](const std::string& text) -> Status {
            std::vector<std::string_view> kinds;
            for (const auto& kind : kFindingKinds) kinds.push_back(kind.name);
            kinds.emplace_back("any");
            fail_on_.push_back(kinds[LB_TRY(choose(text, kinds))]);
            return {};
          })};
}

FlagGroup Outputs::tracing_flags() {
  const auto add_path = [this](const std::string& path) -> Status {
    if (!is_recording_path(path)) {
      const Status known = check_output_format(files_.emplace_back(path));
      return known ? known : known.error().with_hint(known.error().hint() + ", .db");
    }
    if (!recordings_.empty()) return Error("there can be only one recording").with_hint("copy it afterwards");
    recordings_.push_back({path});
    return {};
  };
  const auto set_cap = [this](const std::string& text) -> Status {
    constexpr std::uint64_t kLeastCap = 256 << 10;
    // Half of what can be read, as the snapshots that are never dropped may come on top.
    LB_TRY(size_into(set(recorder_options_.max_bytes), kMaxRecordingBytes / 2)(text));
    if (recorder_options_.max_bytes >= kLeastCap) return {};
    return Error(text + " is less than the limit of " + format_bytes(kLeastCap));
  };
  return {"Outputs",
          {{"-o,--output", "FILE", "Write the last snapshot, or to FILE.db every one; the extension picks the format",
            add_path},
           {"--force", "", "Replace an existing recording", switch_into(set(recorder_options_.replace))},
           {"--max-recording-size", "SIZE", "Thin old snapshots to stay under this (default 256MiB)", set_cap},
           fail_on_flag()}};
}

FlagGroup Outputs::report_flags() {
  return {"Outputs",
          {{"-o,--output", "FILE", "Write the report; the extension picks the format",
            [this](const std::string& path) { return check_output_format(files_.emplace_back(path)); }},
           fail_on_flag()}};
}

Status Outputs::check() const {
  for (const std::string& path : files_) LB_TRY(check_output(path));
  for (const Recording& recording : recordings_) LB_TRY(check_recording_path(recording.path, recorder_options_));
  return {};
}

// The file is made only now, so that a trace which fails to start replaces nothing.
Status Outputs::add_to(Recording& recording, const Snapshot& snapshot) const {
  if (!recording.recorder) recording.recorder = LB_TRY(Recorder::create(recording.path, recorder_options_));
  const Status added = recording.recorder->add(snapshot);
  return added ? added : added.error().with_context("cannot write " + recording.path);
}

void Outputs::record(const Snapshot& snapshot) {
  for (Recording& recording : recordings_) {
    const Status added = add_to(recording, snapshot);
    recording.up_to_date = static_cast<bool>(added);
    if (!added && !std::exchange(recording.told_of_failure, true)) {
      log_line("warning: " + added.error().message() + "; tracing goes on, and recording resumes when it can");
    }
    if (added && recording.recorder->over_cap() && !std::exchange(recording.told_of_cap, true)) {
      log_line("warning: " + recording.path +
               " is over its cap with only its peaks and last snapshot left; raise --max-recording-size");
    }
  }
}

int Outputs::finish(const Snapshot& snapshot, const ExportOptions& options) {
  constexpr int kFound = 3;
  record(snapshot);
  // One output that fails does not cost the others.
  bool all_written = true;
  for (const Recording& recording : recordings_) {
    if (recording.up_to_date) log_line("wrote " + recording.path);
    all_written &= recording.up_to_date;
  }
  for (const std::string& path : files_) {
    const Status written = write_output(path, snapshot, options);
    log_line(written ? "wrote " + path : written.error().text());
    all_written &= static_cast<bool>(written);
  }
  for (const Finding& finding : snapshot.findings) {
    if (std::none_of(fail_on_.begin(), fail_on_.end(),
                     [&](auto kind) { return kind == name_of(finding.kind) || kind == "any"; }))
      continue;
    log_line(fmt::format("failing on {} in pid {}: {}", name_of(finding.kind), snapshot.process_of(finding.owner)->pid,
                         finding.message));
    return kFound;
  }
  return all_written ? 0 : 1;
}

}  // namespace livebytes
