#include "cli/recording_loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "base/log.h"
#include "base/text_file.h"
#include "cli/outputs.h"
#include "cli/tracer_flags.h"
#include "exporters/sinks/terminal_sink.h"

namespace livebytes {

RecordingLoader::RecordingLoader() : terminal_(fitted_to(STDOUT_FILENO, {})) {}

FlagGroup RecordingLoader::flags() {
  const auto suppress = [this](const std::string& path) -> Status {
    const auto patterns = parse_suppressions(LB_TRY(read_file(path, kMaxTypedFileBytes)));
    if (!patterns) return patterns.error().with_context(path);
    filter_.suppressions.insert(filter_.suppressions.end(), patterns->begin(), patterns->end());
    return {};
  };
  FlagGroup shown{
      "What to show",
      {{"--view", "VIEW,..", "Only these views", each(view_into([this](View view) { filter_.views.push_back(view); }))},
       {"-p,--pid", "PID,..", "Only these processes", each(pid_into(filter_.pids))},
       {"--match", "TEXT", "Only stacks with this in a function, file or module", text_into(filter_.matches)},
       {"--suppress", "FILE", "Hide stacks and findings that match a line of this file", suppress}}};
  std::ranges::move(detail_flags(terminal_), std::back_inserter(shown.flags));
  return shown;
}

FlagGroup RecordingLoader::name_flags() {
  const auto read_path = [this](const std::string& path) -> Status {
    std::error_code failure;
    const std::filesystem::path whole = std::filesystem::canonical(path, failure);
    if (failure) return Error::from_errno(failure.value(), "open " + path);
    debug_places_.paths.push_back(whole);
    return {};
  };
  return {"Names",
          {{"--debug-path", "PATH", "Name frames from this binary or debug file, or those in this folder", read_path},
           debuginfod_flag(debug_places_.debuginfod_urls)}};
}

Result<Snapshot> RecordingLoader::read(const std::string& path, const Moment& moment) const {
  const auto view = filter_.views.empty() ? std::nullopt : std::optional(filter_.views.front());
  Snapshot snapshot = LB_TRY(read_recording(path, moment, {view, filter_.pids}));
  // The full tables have no place for it.
  if (terminal().plain && !snapshot.selection.empty()) log_line("showing " + snapshot.selection.front());
  name_recorded_frames(snapshot, debug_places_);
  apply_filter(filter_, snapshot);
  return snapshot;
}

Status RecordingLoader::check_found(const Snapshot& snapshot) const {
  if (!filter_.views.empty() && snapshot.views.empty()) {
    return Error(fmt::format("the {} view was not recorded", name_of(filter_.views.front())))
        .with_hint("leave out --view to see those that were");
  }
  if (filter_.pids.empty() || !snapshot.processes.empty()) return {};
  return Error(fmt::format("no process had pid {} at that moment", filter_.pids.front()))
      .with_hint("report --by process lists them");
}

TerminalOptions RecordingLoader::terminal() const {
  TerminalOptions options = terminal_;
  options.plain |= options.all_frames;
  return options;
}

ExportOptions RecordingLoader::exports(const Snapshot& snapshot) const {
  if (!filter_.views.empty()) return {.view = filter_.views.front(), .view_was_chosen = true};
  return {.view = snapshot.views.empty() ? View::kHeap : snapshot.views.front()};
}

Status print_report(const std::string& text) {
  std::signal(SIGPIPE, SIG_IGN);
  if ((std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) || errno == EPIPE) return {};
  return Error::from_errno(errno, "write to standard output");
}

}  // namespace livebytes
