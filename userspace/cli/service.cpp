#include "cli/service.h"

#include <malloc.h>

#include <csignal>

#include "base/files.h"
#include "base/log.h"
#include "process/procfs.h"
#include "process/selector.h"
#include "recording/rotation.h"

namespace livebytes {
namespace {

Status check_folders(const ServiceOptions& options) {
  LB_TRY(options.live.outputs.check(Outputs::Existing::kMovedAside));
  if (!options.dumps.folder.empty()) LB_TRY(check_dump_folder(options.dumps.folder));
  const std::string& captures = options.live.server.captures.folder;
  return captures.empty() ? Status() : check_capture_folder(captures);
}

// Left alone, glibc raises these limits with the largest block that was freed, and then keeps up to 64 MiB at the top
// of each thread's arena, where malloc_trim does not reach.
void limit_kept_memory() {
  constexpr int kMostBytes = 2 << 20;
  mallopt(M_MMAP_THRESHOLD, kMostBytes);
  mallopt(M_TRIM_THRESHOLD, kMostBytes);
}

// So that a mistake in them does not cost the running trace its history.
Status check_targets_exist(const TraceSettings& settings) {
  for (const int pid : settings.pids) LB_TRY(readable_process(pid, "trace"));
  LB_TRY(with_cgroup_folders(settings.selector));
  return {};
}

// A config file that is half written must not open the server to all.
Status check_stays_guarded(const ServerOptions& before, const ServerOptions& after) {
  if ((!before.token_file.empty() && after.token_file.empty()) || (!before.key_file.empty() && after.key_file.empty()))
    return Error("a reload does not turn the token or TLS off").with_hint("restart serve for that");
  for (const std::string& path : {after.token_file, after.certificate_file, after.key_file})
    LB_TRY(check_can_be_reread(path));
  return {};
}

void tell_of_failed_reload(const Error& error) { log_line("not reloaded, so the old settings stay: " + error.text()); }

class Service {
 public:
  Service(ServiceOptions options, std::function<Result<ServiceOptions>()> reread)
      : options_(std::move(options)), reread_(std::move(reread)) {}

  Result<int> run() {
    server_ = LB_TRY(prepare_live(options_.live));
    Result<LiveOutcome> outcome = trace_once(!options_.live.outputs.replaces_recording());
    while (outcome && outcome->signals.empty()) {
      // After a pause, a new trace would write over the outputs of the last.
      if (!next_ && !(outcome->ended_to_pause && options_.live.outputs.empty())) break;
      log_line("starting a new trace, whose figures begin at zero");
      outcome = next_ ? trace_with_next_options() : trace_once(true);
    }
    return LB_TRY(outcome).exit_status;
  }

 private:
  Status make_room_for_recording(bool keeps_earlier) const {
    for (const std::string& path : options_.live.outputs.recordings()) {
      if (!keeps_earlier) return check_not_being_written(path);
      if (const auto aside = LB_TRY(rotate_recording(path))) log_line("kept the earlier recording as " + *aside);
      if (options_.kept_recordings) remove_rotated_recordings(path, *options_.kept_recordings);
    }
    return {};
  }

  Result<LiveOutcome> trace_once(bool keeps_earlier_recording) {
    LB_TRY(make_room_for_recording(keeps_earlier_recording));
    LiveOptions live = options_.live;
    live.session.on_hangup = [this] {
      if (const Status reloaded = reload(); !reloaded) tell_of_failed_reload(reloaded.error());
      return !next_;
    };
    return run_live(live, server_.get(), signals_, nullptr, [this](Session& session) {
      if (!options_.dumps.folder.empty()) session.add(std::make_unique<DumpSink>(options_.dumps));
    });
  }

  Result<LiveOutcome> trace_with_next_options() {
    ServiceOptions before = std::exchange(options_, std::exchange(next_, std::nullopt).value());
    const Duration before_began = std::exchange(began_, monotonic_now());
    Result<LiveOutcome> outcome = trace_once(true);
    if (outcome) return outcome;
    log_line("the new trace did not start, so the old one's settings are back: " + outcome.error().text());
    // A token that was replaced must not come back.
    ServerOptions server = options_.live.server;
    server.exports = before.live.server.exports;
    server.captures.trace_flags = before.live.server.captures.trace_flags;
    server.captures.inspect_flags = before.live.server.captures.inspect_flags;
    options_ = std::move(before);
    options_.live.server = std::move(server);
    if (const Status restored = server_->configure(server_options(options_.live)); !restored)
      tell_of_failed_reload(restored.error());
    std::erase_if(options_.live.settings.pids, [&](int pid) { return !has_run_since(pid, before_began); });
    return trace_once(true);
  }

  Status reload() {
    ServiceOptions fresh = LB_TRY(reread_());
    // After an earlier reload, the trace may be ending already.
    const bool needs_new_trace = next_ || fresh.trace_flags != options_.trace_flags;
    LB_TRY(check_stays_guarded((next_ ? *next_ : options_).live.server, fresh.live.server));
    LB_TRY(check_folders(fresh));
    if (needs_new_trace) LB_TRY(check_targets_exist(fresh.live.settings));
    const std::string url = server_->url();
    LB_TRY(server_->configure(server_options(fresh.live)));
    if (server_->url() != url) log_line("listening on " + server_->url() + "/metrics");
    log_line(needs_new_trace ? "reloaded; the new settings take a new trace" : "reloaded; the trace goes on");
    if (needs_new_trace) {
      next_ = std::move(fresh);
    } else {
      options_ = std::move(fresh);
    }
    return {};
  }

  ServiceOptions options_;
  Duration began_ = monotonic_now();  // when its pids were given
  std::optional<ServiceOptions> next_;
  std::function<Result<ServiceOptions>()> reread_;
  const Signals signals_{SIGINT, SIGTERM, SIGHUP, SIGTSTP};
  const BackgroundLog log_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace

Status check_can_be_reread(const std::string& path) {
  if (!path.empty()) LB_TRY(open_regular_file(path));
  return {};
}

Result<int> run_service(ServiceOptions options, const std::function<Result<ServiceOptions>()>& reread) {
  LB_TRY(check_folders(options));
  limit_kept_memory();
  // Under nohup too, as a reload ends nothing.
  std::signal(SIGHUP, SIG_DFL);
  std::signal(SIGCHLD, SIG_DFL);
  return Service(std::move(options), reread).run();
}

}  // namespace livebytes
