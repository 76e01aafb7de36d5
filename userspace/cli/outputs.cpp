#include "cli/outputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/units.h"
#include "cli/push_flags.h"
#include "exporters/files/formats.h"
#include "exporters/sinks/file_sink.h"
#include "exporters/sinks/push_sink.h"
#include "exporters/sinks/recording_sink.h"

namespace livebytes {

Flag Outputs::fail_on_flag() {
  return {"--fail-on", "KINDS", "Exit with status 3 after a finding of these kinds, such as growth, or any",
          each([this](const std::string& text) -> Status {
            std::vector<std::string_view> names;
            names.reserve(kFindingKinds.size() + 1);
            for (const FindingKindInfo& kind : kFindingKinds) names.push_back(kind.name);
            names.emplace_back("any");
            const std::string_view chosen = names[LB_TRY(choose(text, names))];
            for (const FindingKindInfo& kind : kFindingKinds) {
              if (chosen == kind.name || chosen == "any") fail_on_.insert(kind.value);
              if (chosen == kind.name) named_.insert(kind.value);
            }
            return {};
          })};
}

FlagGroup Outputs::tracing_flags() {
  const auto add_path = [this](const std::string& path) -> Status {
    if (!is_recording_path(path)) {
      const Status known = check_output_format(files_.emplace_back(path));
      return known ? known : known.error().with_hint(known.error().hint() + ", .db");
    }
    if (recording_) return Error("there can be only one recording").with_hint("copy it afterwards");
    recording_ = path;
    return {};
  };
  const auto set_cap = [this](const std::string& text) -> Status {
    constexpr std::uint64_t kLeastCap = 256 << 10;
    // Half of what can be read, as the snapshots that are never dropped may come on top.
    LB_TRY(size_into(set(recorder_options_.max_bytes), kMaxRecordingBytes / 2)(text));
    if (recorder_options_.max_bytes >= kLeastCap) return {};
    return Error(text + " is less than the limit of " + format_bytes(kLeastCap));
  };
  FlagGroup group{"Outputs",
                  {{"-o,--output", "FILE",
                    "Write the last snapshot, or to FILE.db every one; the extension picks the format", add_path},
                   {"--force", "", "Replace an existing recording", switch_into(set(recorder_options_.replace))},
                   {"--max-recording-size", "SIZE", "Thin old snapshots to stay under this (default 256MiB)", set_cap},
                   fail_on_flag()}};
  std::ranges::move(push_flags(push_), std::back_inserter(group.flags));
  return group;
}

FlagGroup Outputs::report_flags() {
  return {"Outputs",
          {{"-o,--output", "FILE", "Write the report; the extension picks the format",
            [this](const std::string& path) { return check_output_format(files_.emplace_back(path)); }},
           fail_on_flag()}};
}

Status Outputs::check(Existing existing) const {
  for (const std::string& path : files_) LB_TRY(check_output(path));
  LB_TRY(check_push_flags(push_));
  if (!recording_) return {};
  return existing == Existing::kRefused ? check_recording_path(*recording_, recorder_options_)
                                        : check_writable(*recording_);
}

void Outputs::add_sinks(Session& session, const ExportOptions& options) const {
  if (recording_) session.add(std::make_unique<RecordingSink>(*recording_, recorder_options_));
  if (!files_.empty()) session.add(std::make_unique<FileSink>(files_, options));
  // Last, so that no file waits for a store.
  if (pushes()) session.add(std::make_unique<PushSink>(push_, options.view));
}

int Outputs::exit_status(const Snapshot& last, bool all_written) const {
  constexpr int kFound = 3;
  for (const Finding& finding : last.findings) {
    if (!fail_on_.contains(finding.kind)) continue;
    const Process* process = last.process_of(finding.owner);
    log_line(fmt::format("failing on {} in {}: {}", name_of(finding.kind),
                         process ? fmt::format("pid {}", process->pid) : last.title(finding.owner), finding.message));
    return kFound;
  }
  if (last.too_short_to_judge &&
      (fail_on_.contains(FindingKind::kGrowth) || fail_on_.contains(FindingKind::kCgroupGrowth)))
    log_line("--fail-on could find no growth: " + std::string(kTooShortToJudge));
  return all_written ? 0 : 1;
}

std::vector<Flag> detail_flags(TerminalOptions& options) {
  return {{"--top", "N", "Rows in each table (default 10); with more, a summary need not fit one screen",
           count_into(set(options.top), 0, 1'000'000)},
          {"--plain", "", "Print every table with its stacks, in place of a summary or the live screen",
           switch_into(set(options.plain))},
          {"--all-frames", "", "Hide and fold no frames; what is printed is then as for --plain",
           switch_into(set(options.all_frames))}};
}

Flag sort_flag(TerminalOptions& options) {
  return {"--sort", "KEY", "Order stacks by size (the default) or by their count of blocks",
          [&options](const std::string& text) -> Status {
            options.by_count = LB_TRY(choose(text, {"size", "count"})) == 1;
            return {};
          }};
}

}  // namespace livebytes
