// The inspect command: one census of each target, or of a core.
#include <algorithm>
#include <csignal>

#include "base/log.h"
#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/tracer_flags.h"
#include "exporters/sinks/terminal_sink.h"
#include "process/procfs.h"
#include "sources/accounts/account_source.h"
#include "sources/accounts/shared_file_source.h"
#include "sources/bpf/bpf_source.h"
#include "sources/census/inspection_source.h"
#include "sources/runtimes/runtime_source.h"

namespace livebytes {
namespace {

class InspectCommand : public CliCommand {
 public:
  Flags flags() override {
    FlagGroup targets = target_flags(settings_, false);
    for (Flag& flag : targets.flags) flag.help = flag.help.substr(0, flag.help.find(", now or later"));
    const FlagGroup core{"Or a core",
                         {{"--core", "FILE", "A core file from the kernel or from gcore", text_into(cores_)},
                          {"--root", "DIR", "Where its program and libraries are, if not under /", text_into(roots_)}}};
    const auto read_grouping = [this](const std::string& text) -> Status {
      terminal_.objects_by =
          static_cast<ObjectsBy>(LB_TRY(choose(text, {kObjectsByNames.begin(), kObjectsByNames.end()})));
      return {};
    };
    const FlagGroup census{
        "Census",
        {{"--pause", "", "Stop each process while it is read, for one consistent pass", switch_into(set(pauses_))},
         census_memory_flag(settings_),
         disable_flag(settings_),
         {"--verbose", "", "Tell how many passes each census took", switch_into(set_verbose)}}};
    FlagGroup report{"Report", detail_flags(terminal_)};
    report.flags.insert(report.flags.begin(), {"--by", "KEY", "holder (the default), type or size", read_grouping});
    return {targets, core, census, report, outputs_.tracing_flags()};
  }

  Status check(const std::vector<std::string>& /*words*/, const std::vector<std::string>& after_dashes) override {
    const bool has_running = !settings_.pids.empty() || !settings_.selector.empty();
    if (!after_dashes.empty()) return Error("inspect runs no command").with_hint("use trace -- COMMAND");
    if (cores_.empty() && !has_running)
      return Error("nothing to inspect")
          .with_hint("give -p PID, --comm NAME, --cgroup PATH, --container ID, --all or --core FILE");
    if (!cores_.empty() && (has_running || pauses_)) return Error("--core cannot go with running processes or --pause");
    if (cores_.empty() && !roots_.empty()) return Error("--root is only for --core");
    return {};
  }

  Result<int> run() override {
    LB_TRY(outputs_.check());
    std::signal(SIGPIPE, SIG_IGN);
    // Stopping livebytes would leave a paused process paused, so SIGTSTP ends it.
    const Signals signals = pauses_ ? Signals{SIGINT, SIGTERM, SIGHUP, SIGTSTP} : Signals{SIGINT, SIGTERM, SIGHUP};
    const BackgroundLog log;
    const Epoch epoch;
    auto inspection = std::make_unique<InspectionSource>();
    const Status inspected =
        cores_.empty() ? inspect_running(*inspection, signals) : inspect_cores(*inspection, signals);
    if (const auto signal = signals.take()) return 128 + signal->number;
    if (!inspected) return inspected.error();

    const SessionOptions options;
    Sources sources;
    sources.push_back(std::move(inspection));
    if (cores_.empty()) {
      sources.push_back(std::make_unique<AccountSource>(options.interval));
      sources.push_back(std::make_unique<SharedFileSource>());
      sources.push_back(std::make_unique<RuntimeSource>(ViewSet{View::kObjects, View::kGo}));
    }
    terminal_.plain |= terminal_.all_frames;
    terminal_.recordings = outputs_.recordings();
    Session session(options, epoch, std::move(sources), signals);
    session.add(std::make_unique<TerminalSink>(TerminalSink::Options{.report = terminal_, .fd = STDOUT_FILENO},
                                               session.stop_request()));
    outputs_.add_sinks(session, {.view = View::kObjects});
    const SnapshotRef snapshot = session.finish();
    const int status = outputs_.exit_status(*snapshot, session.all_written());
    session.close();
    return status;
  }

 private:
  [[nodiscard]] CensusOptions census_options() const { return {settings_.census_bytes}; }

  Status inspect_cores(InspectionSource& inspection, const Signals& signals) const {
    for (const std::string& path : cores_) {
      const Status added =
          inspection.add_core(path, roots_.empty() ? "/" : roots_.back(), census_options(), signals.fd());
      if (!added) return added.error().with_context("cannot inspect " + path);
    }
    return {};
  }

  // Those that were named come first.
  [[nodiscard]] Result<std::vector<int>> find_targets() const {
    std::vector<int> pids = settings_.pids;
    for (int& pid : pids) pid = LB_TRY(readable_process(pid, "inspect"));
    const std::vector<int> picked = LB_TRY(with_cgroup_folders(settings_.selector)).pick_running();
    pids.insert(pids.end(), picked.begin(), picked.end());
    const std::vector<int> descendants = find_descendants(pids);
    pids.insert(pids.end(), descendants.begin(), descendants.end());
    std::set<int> seen{getpid()};
    std::erase_if(pids, [&](int pid) { return !seen.insert(pid).second || !find_live_thread(pid); });
    return pids;
  }

  Status inspect_running(InspectionSource& inspection, const Signals& signals) const {
    LB_TRY(check_own_proc());
    const std::vector<int> pids = LB_TRY(find_targets());
    if (pids.empty()) return Error("no running process matches");
    const LiveCensusOptions options{census_options(), pauses_,
                                    pauses_ ? RegisterReader() : make_register_reader(settings_.disabled_features)};
    for (const int pid : pids) {
      const Status added = inspection.add_running(pid, options, signals.fd());
      if (added) continue;
      const std::string effect = "cannot inspect pid " + std::to_string(pid);
      const bool is_needed = std::ranges::count(settings_.pids, pid) != 0 || (pid == pids.back() && inspection.empty());
      if (is_needed || is_readable(signals.fd())) return added.error().with_context(effect);
      if (find_live_thread(pid)) inspection.warn(warning_from(effect, added.error()));
    }
    return {};
  }

  TraceSettings settings_;
  std::vector<std::string> cores_, roots_;
  bool pauses_ = false;
  TerminalOptions terminal_;
  Outputs outputs_;
};

}  // namespace

std::unique_ptr<CliCommand> make_inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace livebytes
