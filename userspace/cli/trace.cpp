// The trace command.
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/live.h"
#include "cli/server_flags.h"
#include "cli/tracer_flags.h"
#include "exporters/sinks/terminal_sink.h"
#include "python/interpreter.h"

namespace livebytes {
namespace {

struct TraceOptions {
  LiveOptions live;
  std::vector<View> views;
  std::vector<std::string> command;
  TerminalOptions terminal;
};

// A command that outlives the trace gets the first signal that we do. At the second, we leave it be.
int wait_for_command(int pid, const Signals& signals, std::vector<Signals::Received> received) {
  constexpr Duration kCheckEvery = std::chrono::milliseconds(20);
  bool passed_on = false;
  int status = 0;
  while (waitpid(pid, &status, WNOHANG) != pid) {
    if (!received.empty() && !std::exchange(passed_on, true) && !received[0].from_keyboard)
      kill(pid, received[0].number);
    if (received.size() > 1) return 128 + received[1].number;
    wait_readable({signals.fd()}, monotonic_now() + kCheckEvery);
    const auto signal = signals.take();
    if (signal && signal->number == SIGTSTP) {
      stop_until_continued();
    } else if (signal) {
      received.push_back(*signal);
    }
  }
  return shell_status(status);
}

void expose_small_objects(const std::string& program) {
  if (std::getenv("PYTHONMALLOC") || !needs_malloc_for_small_objects(find_on_path(program).value_or(""))) return;
  setenv("PYTHONMALLOC", "malloc", 0);
  log_line("running " + program + " with PYTHONMALLOC=malloc, as its own allocator cannot be probed");
}

Result<int> trace(const TraceOptions& options) {
  const LiveOptions& live = options.live;
  LB_TRY(live.outputs.check());
  std::optional<LaunchedCommand> command;
  if (!options.command.empty()) {
    if (live.settings.plan.views.contains(View::kPython)) expose_small_objects(options.command.front());
    command = LB_TRY(LaunchedCommand::prepare(options.command));
  }
  std::signal(SIGCHLD, SIG_DFL);
  const Signals signals{SIGINT, SIGTERM, SIGHUP, SIGTSTP};

  // A launched command has the keyboard and standard output.
  TerminalSink::Options terminal{.report = options.terminal,
                                 .fd = command ? STDERR_FILENO : STDOUT_FILENO,
                                 .may_use_screen = !command && !options.terminal.plain && !live.settings.logs_calls,
                                 .stops_when_reader_leaves = !command && live.outputs.empty() &&
                                                             !live.outputs.pushes() && live.server.address.empty()};
  terminal.report.plain |= terminal.report.all_frames || live.settings.listed_blocks != 0;
  terminal.report.recordings = live.outputs.recordings();
  const auto add_terminal = [&](Session& session) {
    session.add(std::make_unique<TerminalSink>(terminal, session.stop_request()));
  };
  LiveOutcome outcome;
  {
    const BackgroundLog log;
    const std::unique_ptr<HttpServer> server = LB_TRY(prepare_live(live));
    outcome = LB_TRY(run_live(live, server.get(), signals, command ? &*command : nullptr, add_terminal));
  }
  if (!command) return outcome.exit_status;

  const int status = outcome.command_wait_status ? shell_status(*outcome.command_wait_status)
                                                 : wait_for_command(command->pid(), signals, outcome.signals);
  return status != 0 ? status : outcome.exit_status;
}

class TraceCommand : public CliCommand {
 public:
  Flags flags() override {
    TraceSettings& settings = options_.live.settings;
    const FlagGroup counting{
        "What to count",
        {{"--min-size", "SIZE", "Only blocks at least this large", size_into(set(settings.plan.min_size))},
         {"--max-size", "SIZE", "Only blocks at most this large", size_into(set(settings.max_size))},
         {"--check", "", "Also look for bad frees, and writes to freed blocks", switch_into(set(settings.plan.check))},
         {"--older", "TIME", "Only blocks at least this old", duration_into(set(settings.older))}}};
    FlagGroup reports{
        "Reports",
        {{"--interval", "TIME", "Time between reports (default 5s)",
          duration_into(set(options_.live.session.interval), kShortestInterval)},
         {"--duration", "TIME", "Stop after this long", duration_into(set(options_.live.session.duration))},
         sort_flag(options_.terminal),
         {"--blocks", "N", "List the addresses and sizes of each stack's largest live blocks",
          count_into(set(settings.listed_blocks), 1, 1'000'000)},
         {"--calls", "", "Print a line for each block that is allocated or freed, on standard error",
          switch_into(set(settings.logs_calls))}}};
    std::ranges::move(detail_flags(options_.terminal), std::inserter(reports.flags, reports.flags.begin() + 2));
    return {target_flags(settings, true),
            view_flags(settings.plan, options_.views),
            counting,
            cost_flags(settings),
            reports,
            options_.live.outputs.tracing_flags(),
            server_flags(options_.live.server),
            {"Names", {debuginfod_flag(settings.debuginfod_urls)}},
            kernel_flags(settings)};
  }

  Status check(const std::vector<std::string>& /*words*/, const std::vector<std::string>& after_dashes) override {
    TraceSettings& settings = options_.live.settings;
    options_.command = after_dashes;
    if (after_dashes.empty()) options_.live.announcement_ending = "; Ctrl-C stops";
    settings.measure_every = std::min(settings.measure_every, options_.live.session.interval);
    settings.whole_kernel = options_.views == std::vector{View::kKernel} && after_dashes.empty() &&
                            settings.pids.empty() && settings.selector.empty();
    if (settings.whole_kernel && settings.max_overhead)
      return Error("--max-overhead needs a target").with_hint("for the whole kernel, use --sample");
    if (!settings.whole_kernel) LB_TRY(check_targets(settings, !after_dashes.empty()));
    settings.keeps_peaks = !options_.live.outputs.recordings().empty() && !settings.max_overhead &&
                           settings.sample_bytes == 0 && settings.older == Duration();
    if (settings.plan.min_size > settings.max_size) return Error("--min-size is more than --max-size");
    if (!options_.views.empty()) options_.live.exports = {.view = options_.views.front(), .view_was_chosen = true};
    // Pages have no size or age to be picked by.
    const bool picks_blocks =
        settings.older != Duration() || settings.plan.min_size != 0 || settings.max_size != UINT64_MAX;
    const auto cannot_be_picked = [&](View view) {
      return picks_blocks && (view->counts_pages || view->from_census || view == View::kGo);
    };
    ViewSet defaults = views_with(&ViewInfo::in_trace);
    std::erase_if(defaults, cannot_be_picked);
    // A launched command's table has every block.
    if (after_dashes.empty() && !picks_blocks) defaults.insert(View::kInferred);
    settings.tells_every_loss = !after_dashes.empty() && options_.live.outputs.names(FindingKind::kUnreachable);
    LB_TRY(choose_views(settings.plan, options_.views, defaults));
    if (const auto view = std::ranges::find_if(settings.plan.views, cannot_be_picked);
        view != settings.plan.views.end())
      return Error("--older, --min-size and --max-size do not apply to the " + std::string(name_of(*view)) + " view");
    if (settings.plan.check && (settings.sample_bytes != 0 || settings.max_overhead || settings.plan.min_size != 0 ||
                                settings.max_size != UINT64_MAX || !settings.plan.views.contains(View::kHeap))) {
      return Error("--check must see every heap block")
          .with_hint("drop --sample, --max-overhead, --min-size and --max-size, and keep the heap view");
    }
    const ViewSet& views = settings.plan.views;
    if (options_.live.outputs.names(FindingKind::kUnreachable) && !views.contains(View::kObjects) &&
        (after_dashes.empty() || !settings.hold || !views.contains(View::kHeap))) {
      return Error("--fail-on unreachable would find nothing")
          .with_hint("it needs the objects view, or the heap view of a command that is held");
    }
    options_.live.server.exports = options_.live.exports;
    return check_server(options_.live.server);
  }

  Result<int> run() override { return trace(options_); }

 private:
  TraceOptions options_;
};

}  // namespace

std::unique_ptr<CliCommand> make_trace_command() { return std::make_unique<TraceCommand>(); }

}  // namespace livebytes
