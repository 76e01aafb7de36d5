// The trace command.
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/reporter.h"
#include "cli/server_flags.h"
#include "cli/tracer_flags.h"
#include "exporters/files/formats.h"
#include "exporters/http/server.h"
#include "exporters/terminal/report.h"

namespace livebytes {
namespace {

struct TraceOptions {
  TracerOptions tracer;
  std::vector<View> views;
  std::vector<std::string> command;
  Duration interval = std::chrono::seconds(5);
  std::optional<Duration> duration;
  TerminalOptions terminal;
  bool plain = false;
  Outputs outputs;
  ExportOptions exports;
  ServerOptions server;
};

// Returns the signal that ended the trace, if one did.
std::optional<Signals::Received> report_until_done(TraceOptions& options, Tracer& tracer, Reporter& reporter,
                                                   HttpServer* server, const Signals& signals) {
  const Duration start = monotonic_now();
  const Duration end =
      options.duration ? start + std::min(*options.duration, Duration::max() - start) : Duration::max();
  const bool only_prints = options.outputs.empty() && options.server.address.empty() && options.command.empty();
  Duration last_report = start;
  bool told_of_descendants = false;
  while (true) {
    const Duration until_report = options.interval - (monotonic_now() - last_report);
    wait_readable({signals.fd(), tracer.done_fd(), reporter.keys_fd()},
                  std::min(end, monotonic_now() + std::min(until_report, kSweepEvery)));
    if (const auto signal = signals.take()) return signal;
    reporter.handle_keys();
    if (tracer.done() || reporter.quit() || monotonic_now() >= end || (only_prints && reporter.reader_gone()))
      return std::nullopt;
    if (tracer.command_wait_status() && tracer.target_count() != 0 && !std::exchange(told_of_descendants, true)) {
      log_line("the command has ended, but not all that it started; Ctrl-C stops tracing");
    }
    tracer.sweep();
    if (monotonic_now() - last_report >= options.interval) {
      const auto snapshot = std::make_shared<const Snapshot>(tracer.snapshot());
      if (server) server->publish(snapshot);
      options.outputs.record(*snapshot);
      reporter.report(snapshot);
      last_report = monotonic_now();
    }
  }
}

// A command that outlives the trace gets the first signal that we do. At the second, we leave it be.
int wait_for_command(int pid, const Signals& signals, std::optional<Signals::Received> signal) {
  constexpr Duration kCheckEvery = std::chrono::milliseconds(20);
  bool signalled = false;
  for (int status = 0;; signal = signals.take()) {
    if (waitpid(pid, &status, WNOHANG) == pid) return shell_status(status);
    if (signal && std::exchange(signalled, true)) return 128 + signal->number;
    if (signal && !signal->from_terminal) kill(pid, signal->number);
    wait_readable({signals.fd()}, monotonic_now() + kCheckEvery);
  }
}

void expose_small_objects(const std::string& program) {
  if (std::getenv("PYTHONMALLOC") || !needs_malloc_for_small_objects(find_on_path(program).value_or(""))) return;
  setenv("PYTHONMALLOC", "malloc", 0);
  log_line("running " + program + " with PYTHONMALLOC=malloc, as its own allocator cannot be probed");
}

Result<int> trace(TraceOptions& options) {
  LB_TRY(options.outputs.check());
  std::optional<Command> command;
  if (!options.command.empty()) {
    if (options.tracer.plan.views.contains(View::kPython)) expose_small_objects(options.command.front());
    command = LB_TRY(Command::prepare(options.command));
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  const Signals signals{SIGINT, SIGTERM};
  const Signals children{SIGCHLD};
  std::unique_ptr<HttpServer> server;
  if (!options.server.address.empty()) server = LB_TRY(HttpServer::listen(options.server));

  options.tracer.measure_every = std::min(options.tracer.measure_every, options.interval);
  std::unique_ptr<Tracer> tracer = LB_TRY(Tracer::start(options.tracer, command ? &*command : nullptr));
  const auto first = std::make_shared<const Snapshot>(tracer->snapshot());
  options.outputs.record(*first);
  if (server) {
    server->publish(first);
    log_line("listening on " + server->metrics_url());
  }
  if (!command) log_line("tracing " + describe_targets(*first) + "; Ctrl-C stops");

  // A launched command has the terminal.
  Reporter reporter(options.terminal, command ? stderr : stdout, !command && !options.plain);
  reporter.begin(first);
  const auto signal = report_until_done(options, *tracer, reporter, server.get(), signals);
  reporter.close_screen();
  tracer->stop();
  if (command) LB_TRY(command->check_started());
  const auto last = std::make_shared<const Snapshot>(tracer->snapshot());
  if (server) server->publish(last);
  reporter.report(last);
  const int own_status = options.outputs.finish(*last, options.exports);
  if (!command) return own_status;

  const std::optional<int> wait_status = tracer->command_wait_status();
  tracer.reset();
  const int status = wait_status ? shell_status(*wait_status) : wait_for_command(command->pid(), signals, signal);
  return status != 0 ? status : own_status;
}

class TraceCommand : public CliCommand {
 public:
  Flags flags() override {
    TracerOptions& tracer = options_.tracer;
    const FlagGroup counting{
        "What to count",
        {{"--min-size", "SIZE", "Only blocks at least this large", size_into(set(tracer.kernel.min_size))},
         {"--max-size", "SIZE", "Only blocks at most this large", size_into(set(tracer.kernel.max_size))},
         {"--check", "", "Also look for bad frees, and writes to freed blocks", switch_into(set(tracer.plan.check))},
         {"--older", "TIME", "Only blocks at least this old", duration_into(set(tracer.aggregator.older))}}};
    const FlagGroup reports{
        "Reports",
        {{"--interval", "TIME", "Time between reports (default 5s)",
          duration_into(set(options_.interval), kShortestInterval)},
         {"--duration", "TIME", "Stop after this long", duration_into(set(options_.duration))},
         {"--top", "N", "Stacks in each table (default 10)", count_into(set(options_.terminal.top), 0, 1'000'000)},
         {"--plain", "", "Print tables, even on a terminal, in place of the live screen",
          switch_into(set(options_.plain))},
         {"--all-frames", "", "Hide and fold no frames", switch_into(set(options_.terminal.all_frames))}}};
    return {target_flags(tracer, true),
            view_flags(tracer.plan, options_.views),
            counting,
            cost_flags(tracer.target),
            reports,
            options_.outputs.tracing_flags(),
            server_flags(options_.server),
            kernel_flags(tracer.kernel)};
  }

  Status check(const std::vector<std::string>& /*words*/, const std::vector<std::string>& after_dashes) override {
    TracerOptions& tracer = options_.tracer;
    options_.command = after_dashes;
    LB_TRY(check_targets(tracer, !after_dashes.empty()));
    if (tracer.kernel.min_size > tracer.kernel.max_size) return Error("--min-size is more than --max-size");
    if (!options_.views.empty()) options_.exports.view = options_.views.front();
    // Pages have no size or age to be picked by.
    const bool picks_blocks =
        tracer.aggregator.older != Duration() || tracer.kernel.min_size != 0 || tracer.kernel.max_size != UINT64_MAX;
    const auto cannot_be_picked = [&](View view) { return picks_blocks && view->counts_pages; };
    ViewSet defaults = views_with(&ViewInfo::in_trace);
    std::erase_if(defaults, cannot_be_picked);
    LB_TRY(choose_views(tracer.plan, options_.views, defaults));
    if (const auto view = std::ranges::find_if(tracer.plan.views, cannot_be_picked); view != tracer.plan.views.end())
      return Error("--older, --min-size and --max-size do not apply to the " + std::string(name_of(*view)) + " view");
    if (tracer.plan.check &&
        (tracer.target.sample_bytes != 0 || tracer.target.max_overhead || tracer.kernel.min_size != 0 ||
         tracer.kernel.max_size != UINT64_MAX || !tracer.plan.views.contains(View::kHeap))) {
      return Error("--check must see every heap block")
          .with_hint("drop --sample, --max-overhead, --min-size and --max-size, and keep the heap view");
    }
    options_.server.default_view = options_.exports.view;
    return check_server(options_.server);
  }

  Result<int> run() override { return trace(options_); }

 private:
  TraceOptions options_;
};

}  // namespace

std::unique_ptr<CliCommand> make_trace_command() { return std::make_unique<TraceCommand>(); }

}  // namespace livebytes
