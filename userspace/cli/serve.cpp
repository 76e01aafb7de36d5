// The serve command: traces within a budget for as long as it is left running, and answers over HTTP.
#include <csignal>

#include "base/log.h"
#include "cli/command.h"
#include "cli/live.h"
#include "cli/server_flags.h"
#include "cli/tracer_flags.h"
#include "exporters/sinks/dump_sink.h"

namespace livebytes {
namespace {

using std::chrono::seconds;

FlagGroup dump_flags(DumpOptions& options) {
  return {
      "Dumps",
      {{"--dump-dir", "DIR", "Write a recording and a profile here at a crash, an OOM kill, or 90% of a memory limit",
        [&options](const std::string& folder) {
          return (options.folder = folder).empty() ? Error("it is empty") : Status();
        }},
       {"--max-dumps", "N", "How many to keep (default 10)", count_into(set(options.most), 1, 100'000)}}};
}

class ServeCommand : public CliCommand {
 public:
  Flags flags() override {
    TraceSettings& settings = live_.settings;
    const FlagGroup serving{"Snapshots",
                            {{"--interval", "TIME", "Time between snapshots (default 5s)",
                              duration_into(set(live_.session.interval), kShortestInterval)},
                             {"--keep-ended", "TIME", "How long an ended process is still shown (default 1m)",
                              duration_into(set(settings.keep_ended))}}};
    return {target_flags(settings, false), view_flags(settings.plan, views_),
            cost_flags(settings),          serving,
            live_.outputs.tracing_flags(), dump_flags(dumps_),
            server_flags(live_.server),    {"Names", {debuginfod_flag(settings.debuginfod_urls)}},
            kernel_flags(settings)};
  }

  Status check(const std::vector<std::string>& /*words*/, const std::vector<std::string>& after_dashes) override {
    if (!after_dashes.empty()) return Error("serve runs no command").with_hint("use trace -- COMMAND");
    LB_TRY(check_targets(live_.settings, false));
    if (!views_.empty()) live_.server.exports = live_.exports = {.view = views_.front(), .view_was_chosen = true};
    dumps_.view = live_.server.exports.view;
    live_.settings.measure_every = std::min<Duration>(seconds(2), live_.session.interval);
    LB_TRY(check_server(live_.server));
    return choose_views(live_.settings.plan, views_, views_with(&ViewInfo::in_serve));
  }

  Result<int> run() override {
    LB_TRY(live_.outputs.check());
    if (!dumps_.folder.empty()) LB_TRY(check_dump_folder(dumps_.folder));
    const Signals signals{SIGINT, SIGTERM, SIGTSTP};
    const auto add_dumps = [this](Session& session) {
      if (!dumps_.folder.empty()) session.add(std::make_unique<DumpSink>(dumps_));
    };
    while (true) {
      const LiveOutcome outcome = LB_TRY(run_live(live_, signals, nullptr, add_dumps));
      // A new trace would write over the outputs of the last.
      if (!outcome.ended_to_pause || !outcome.signals.empty() || !live_.outputs.empty()) return outcome.exit_status;
      log_line("starting a new trace, whose figures begin at zero");
    }
  }

 private:
  LiveOptions live_{
      .settings = {.max_overhead = 0.02, .keep_ended = seconds(60), .measure_ages = false},
      // The last figures of its targets can still be scraped after they end.
      .session = {.history_length = std::chrono::hours(1), .outlives_targets = true},
      .server = {.address = "127.0.0.1:9851", .exports = {.view = View::kResident}},
      .announcement_ending = "",
  };
  std::vector<View> views_;
  DumpOptions dumps_;
};

}  // namespace

std::unique_ptr<CliCommand> make_serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace livebytes
