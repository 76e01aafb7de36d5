// The serve command: traces within a budget for as long as it is left running, and answers over HTTP.
#include "cli/arguments.h"
#include "cli/server_flags.h"
#include "cli/service.h"
#include "cli/tracer_flags.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

using std::chrono::seconds;

FlagGroup dump_flags(DumpOptions& options) {
  return {
      "Dumps",
      {{"--dump-dir", "DIR", "Write a recording and a profile here at a crash, an OOM kill, or 90% of a memory limit",
        word_into(options.folder)},
       {"--max-dumps", "N", "How many to keep (default 10)", count_into(set(options.most), 1, 100'000)}}};
}

FlagGroup capture_flags(CaptureOptions& options) {
  return {"Captures",
          {{"--capture-dir", "DIR", "Let clients with the token trace or inspect a target; record here meanwhile",
            word_into(options.folder)},
           {"--max-capture", "TIME", "The longest that one may take (default 1m)",
            duration_into(set(options.longest), seconds(1))}}};
}

// Has each of the flags also add what it was given to `given`.
void note_values(Flags& flags, std::vector<std::string>& given) {
  for (FlagGroup& group : flags) {
    for (Flag& flag : group.flags) {
      flag.read = [&given, name = flag.name.substr(flag.name.find("--")), read = flag.read](const std::string& text) {
        given.emplace_back(name).append("=").append(text);
        return read(text);
      };
    }
  }
}

std::string_view flag_name_in(std::string_view given) { return given.substr(0, given.find('=')); }

std::vector<std::string> only_flags(std::vector<std::string> given, const std::set<std::string_view>& names) {
  std::erase_if(given, [&](const std::string& flag) { return !names.contains(flag_name_in(flag)); });
  return given;
}

class ServeCommand : public CliCommand {
 public:
  Flags flags() override {
    LiveOptions& live = options_.live;
    TraceSettings& settings = live.settings;
    const FlagGroup serving{"Snapshots",
                            {{"--interval", "TIME", "Time between snapshots (default 5s)",
                              duration_into(set(live.session.interval), kShortestInterval)},
                             {"--keep-ended", "TIME", "How long an ended process is still shown (default 1m)",
                              duration_into(set(settings.keep_ended))}}};
    Flags flags{target_flags(settings, false),
                view_flags(settings.plan, views_),
                cost_flags(settings),
                serving,
                live.outputs.tracing_flags(),
                dump_flags(options_.dumps),
                {"Names", {debuginfod_flag(settings.debuginfod_urls)}},
                kernel_flags(settings)};
    note_values(flags, options_.trace_flags);

    // A reload changes these in place.
    const auto outputs = std::ranges::find(flags, "Outputs", &FlagGroup::title);
    outputs->flags.push_back(
        {"--keep-recordings", "N", "How many recordings of earlier traces to keep (default: all)",
         count_into([this](std::uint64_t count) { options_.kept_recordings = count; }, 1, 100'000)});
    flags.insert(outputs + 2, {server_flags(live.server), capture_flags(live.server.captures)});
    return flags;
  }

  Status check(const std::vector<std::string>& /*words*/, const std::vector<std::string>& after_dashes) override {
    LiveOptions& live = options_.live;
    if (!after_dashes.empty()) return Error("serve runs no command").with_hint("use trace -- COMMAND");
    LB_TRY(check_targets(live.settings, false));
    if (!views_.empty()) live.server.exports = live.exports = {.view = views_.front(), .view_was_chosen = true};
    options_.dumps.view = live.server.exports.view;
    live.settings.measure_every = std::min<Duration>(seconds(2), live.session.interval);
    // So that moving a line of the config file is no change.
    std::ranges::stable_sort(options_.trace_flags, {}, flag_name_in);
    CaptureOptions& captures = live.server.captures;
    captures.inspect_flags = only_flags(options_.trace_flags, {"--disable", "--max-memory"});
    captures.trace_flags = only_flags(options_.trace_flags, {"--disable", "--max-memory", "--max-blocks",
                                                             "--max-stacks", "--allocator", "--step", "--debuginfod"});
    captures.still_runs = [](const Process& process) { return has_run_since(process.pid, process.measured_at); };
    LB_TRY(check_server(live.server));
    return choose_views(live.settings.plan, views_, views_with(&ViewInfo::in_serve));
  }

  Result<int> run() override {
    return run_service(options_, [this]() -> Result<ServiceOptions> {
      LB_TRY(check_can_be_reread(config_file));
      return dynamic_cast<ServeCommand&>(*LB_TRY(parse_arguments(arguments))).options_;
    });
  }

 private:
  ServiceOptions options_{.live = {
                              .settings = {.max_overhead = 0.02, .keep_ended = seconds(60), .measure_ages = false},
                              // The last figures of its targets can still be scraped after they end.
                              .session = {.history_length = std::chrono::hours(1), .outlives_targets = true},
                              .server = {.address = "127.0.0.1:9851", .exports = {.view = View::kResident}},
                              .announcement_ending = "",
                          }};
  std::vector<View> views_;
};

}  // namespace

std::unique_ptr<CliCommand> make_serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace livebytes
