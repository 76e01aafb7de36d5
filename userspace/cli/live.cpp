#include "cli/live.h"

#include <csignal>

#include "base/descriptors.h"
#include "base/log.h"
#include "exporters/sinks/server_sink.h"
#include "sources/accounts/account_source.h"
#include "sources/census/census_source.h"
#include "sources/runtimes/runtime_source.h"

namespace livebytes {
namespace {

constexpr std::size_t kReservedDescriptors = 12;
// Between serve's censuses of a process that does not grow.
constexpr int kIntervalsIfLevel = 12;

std::string describe_targets(const Snapshot& snapshot) {
  if (snapshot.processes.empty() && !snapshot.cgroups.empty()) return "the whole kernel";
  if (snapshot.processes.empty()) return "nothing yet, as no process matches";
  if (snapshot.processes.size() != 1) return std::to_string(snapshot.processes.size()) + " processes";
  return snapshot.processes[0].comm + " (pid " + std::to_string(snapshot.processes[0].pid) + ")";
}

// Scripts wait for these lines, so they come once the server has a snapshot, and before any report.
class Announcer : public SnapshotSink {
 public:
  Announcer(const HttpServer* server, std::optional<std::string> ending)
      : server_(server), ending_(std::move(ending)) {}

  [[nodiscard]] WaitsFor waits_for() const override { return WaitsFor::kNothing; }
  bool finish(const SnapshotRef& /*last*/) override { return true; }

  void take(const SnapshotRef& snapshot) override {
    if (std::exchange(announced_, true)) return;
    if (server_) {
      log_line("listening on " + server_->url() + "/metrics");
      log_line("the live page is at " + server_->url() + "/");
    }
    if (ending_) log_line("tracing " + describe_targets(*snapshot) + *ending_);
  }

 private:
  const HttpServer* server_;
  std::optional<std::string> ending_;
  bool announced_ = false;
};

}  // namespace

ServerOptions server_options(const LiveOptions& options) {
  ServerOptions serving = options.server;
  serving.exports.live_interval = options.session.interval;
  return serving;
}

Result<std::unique_ptr<HttpServer>> prepare_live(const LiveOptions& options) {
  LB_TRY(check_descriptors());
  std::signal(SIGPIPE, SIG_IGN);
  if (options.server.address.empty()) return std::unique_ptr<HttpServer>();
  return HttpServer::listen(server_options(options));
}

Result<LiveOutcome> run_live(const LiveOptions& options, HttpServer* server, const Signals& signals,
                             LaunchedCommand* command, const std::function<void(Session&)>& add_sinks) {
  // Targets can take every descriptor that there is.
  std::vector<UniqueFd> for_sinks = LB_TRY(reserve_descriptors(kReservedDescriptors));
  std::vector<UniqueFd> for_last_report = LB_TRY(reserve_descriptors(kReservedDescriptors));
  Sources sources;
  std::unique_ptr<BpfSource> started = LB_TRY(BpfSource::start(options.settings, command));
  BpfSource& probes = *started;
  sources.push_back(std::move(started));

  for_sinks.clear();
  const ViewSet& views = options.settings.plan.views;
  if (views.contains(View::kObjects) || views.contains(View::kPython)) {
    const Duration interval = options.session.interval;
    const CensusSource::Options census{
        .shows_objects = views.contains(View::kObjects),
        .infers = views.contains(View::kInferred),
        .least_age = options.settings.older,
        .is_service = options.session.outlives_targets,
        .gaps = {interval, options.session.outlives_targets ? kIntervalsIfLevel * interval : interval},
        .cpu_share = options.settings.cpu_share,
        .started = probes.epoch().monotonic,
        .most_bytes = options.settings.census_bytes,
        .read_registers = make_register_reader(options.settings.disabled_features),
        .interrupt_fd = signals.fd()};
    sources.push_back(std::make_unique<CensusSource>(census, probes));
  }
  sources.push_back(std::make_unique<AccountSource>(options.session.interval));
  sources.push_back(std::make_unique<RuntimeSource>(views));
  Session session(options.session, probes.epoch(), std::move(sources), signals);
  if (server) session.add(std::make_unique<ServerSink>(*server));
  session.add(std::make_unique<Announcer>(server, options.announcement_ending));
  add_sinks(session);
  options.outputs.add_sinks(session, options.exports);

  session.run();
  for_last_report.clear();
  if (command) LB_TRY(command->check_started());
  const SnapshotRef last = session.finish();
  LiveOutcome outcome{options.outputs.exit_status(*last, session.all_written()), probes.command_wait_status()};
  session.close();
  outcome.signals = session.received_signals();
  outcome.ended_to_pause = session.ended_to_pause();
  return outcome;
}

}  // namespace livebytes
