#include "exporters/http/capture.h"

#include <fmt/format.h>
#include <sys/epoll.h>

#include <array>

#include "base/files.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/units.h"
#include "recording/recorder.h"

namespace livebytes {
namespace {

constexpr Duration kUsualCapture = std::chrono::seconds(30);
// For a trace to attach, and to name and write what it saw.
constexpr Duration kCaptureGrace = std::chrono::minutes(1);

// Those of trace's flags that a client may give. None names a file or a target.
constexpr std::array<std::string_view, 7> kTraceArguments{"view",     "sample", "max-overhead", "min-size",
                                                          "max-size", "check",  "interval"};

std::string capture_path(const std::string& folder) {
  return fmt::format("{}/livebytes-capture-{}.db", folder, getpid());
}

Status check_arguments(const Request& request, CaptureKind kind) {
  for (const auto& [name, value] : request.query) {
    const bool is_of_trace = name == "duration" || std::ranges::count(kTraceArguments, name) != 0;
    if (name == "pid" || (kind == CaptureKind::kTrace && is_of_trace)) continue;
    return Error(fmt::format("'{}' is not an argument of {}", printable(name), request.path))
        .with_hint(kind == CaptureKind::kTrace
                       ? fmt::format("it takes pid, duration, {}", fmt::join(kTraceArguments, ", "))
                       : "it takes only pid");
  }
  return {};
}

Result<Duration> duration_asked(const Request& request, Duration longest) {
  if (!request.query.contains("duration")) return std::min(kUsualCapture, longest);
  const Duration asked = LB_TRY(parse_duration(request.argument("duration")));
  if (asked <= longest) return asked;
  return Error("a capture lasts at most " + format_duration(longest)).with_hint("--max-capture sets that");
}

Result<Subprocess> plan_capture(const Request& request, CaptureKind kind, int pid, const CaptureOptions& options) {
  LB_TRY(check_arguments(request, kind));
  const bool traces = kind == CaptureKind::kTrace;
  Subprocess capture{.words = {kCaptureProgram, traces ? "trace" : "inspect", "--pid=" + std::to_string(pid),
                               "--output=" + capture_path(options.folder), "--force"},
                     .time_limit = options.longest};
  std::vector<std::string>& words = capture.words;
  std::ranges::copy(traces ? options.trace_flags : options.inspect_flags, std::back_inserter(words));
  if (!traces) return capture;

  if (contains(lowercase(request.argument("view")), name_of(View::kKernel)))
    return Error("a capture cannot have the kernel view, which slows every process on the machine");
  const Duration duration = LB_TRY(duration_asked(request, options.longest));
  const auto in_milliseconds = [](Duration time) { return time / std::chrono::milliseconds(1); };
  words.push_back(fmt::format("--duration={}ms", in_milliseconds(duration)));
  // Enough snapshots for a verdict on growth.
  if (!request.query.contains("interval"))
    words.push_back(fmt::format("--interval={}ms", std::clamp<long>(in_milliseconds(duration / 15), 100, 5000)));
  for (const std::string_view name : kTraceArguments) {
    // In one word, so that no value can pass for a flag.
    if (const auto given = request.query.find(std::string(name)); given != request.query.end())
      words.push_back(fmt::format("--{}={}", name, given->second.empty() ? "true" : given->second));
  }
  capture.time_limit = duration + kCaptureGrace;
  return capture;
}

// Readable once the client has hung up, or `stop_fd` is readable.
UniqueFd watch_for_end(int socket, int stop_fd) {
  UniqueFd watch(epoll_create1(EPOLL_CLOEXEC));
  epoll_event hung_up{.events = EPOLLRDHUP};
  epoll_event stopped{.events = EPOLLIN};
  epoll_ctl(watch.get(), EPOLL_CTL_ADD, socket, &hung_up);
  epoll_ctl(watch.get(), EPOLL_CTL_ADD, stop_fd, &stopped);
  return watch;
}

Response run_capture(const Subprocess& capture, const std::string& path) {
  constexpr int kUsageError = 2;
  const Result<SubprocessEnd> end = run_subprocess(capture);
  Result<UniqueFd> recording = open_regular_file(path);
  for (const char* ending : {"", kJournalEnding}) unlink((path + ending).c_str());
  if (!end) return say(500, end.error().text());
  if (end->timed_out) return say(504, "It did not end within " + format_duration(capture.time_limit) + ".");
  if (is_readable(capture.stop_fd)) return say(503, "It was stopped, as its client or livebytes has left.");
  if (!end->exit_code) return say(500, "It was killed. If livebytes has a memory limit, that may be too low.");
  if (end->exit_code != 0) return say(end->exit_code == kUsageError ? 400 : 500, end->last_line);
  if (!recording) return say(500, recording.error().text());
  return {.content_type = "application/vnd.sqlite3", .file = recording.take()};
}

}  // namespace

Status check_capture_folder(const std::string& folder) { return check_writable(capture_path(folder)); }

Response Captures::answer(const Request& request, CaptureKind kind, const Process& target,
                          const CaptureOptions& options) {
  Result<Subprocess> capture = plan_capture(request, kind, target.pid, options);
  if (!capture) return say(400, capture.error().text());
  if (target.exit || !options.still_runs(target)) return say(404, fmt::format("Process {} has ended.", target.pid));
  const UniqueFd ending = watch_for_end(request.socket, stop_.fd());
  if (!ending) return say(503, "livebytes has no file descriptor to spare.");
  capture->stop_fd = ending.get();

  if (is_busy_.test_and_set()) return say(409, "Another capture is running. Ask again once it has ended.");
  const std::string command = capture->words[1];
  log_line(fmt::format("capture: running {} on {}", command, title_of(target)));
  Response response = run_capture(*capture, capture_path(options.folder));
  is_busy_.clear();
  if (!response.file) {
    log_line("capture: " + std::string(trim(*response.body)));
    return response;
  }
  response.header = {"Content-Disposition",
                     fmt::format("attachment; filename=livebytes-{}-{}.db", command, target.pid)};
  return response;
}

}  // namespace livebytes
