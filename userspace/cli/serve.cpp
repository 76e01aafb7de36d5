// The serve command: traces within a budget for as long as it is left running, and answers over HTTP.
#include <csignal>

#include "base/log.h"
#include "cli/command.h"
#include "cli/dumps.h"
#include "cli/outputs.h"
#include "cli/server_flags.h"
#include "cli/tracer_flags.h"
#include "exporters/http/server.h"

namespace livebytes {
namespace {

using std::chrono::seconds;

class ServeCommand : public CliCommand {
 public:
  ServeCommand() {
    tracer_.target.max_overhead = 0.02;
    tracer_.aggregator.keep_ended = seconds(60);
    tracer_.aggregator.measure_ages = false;
    tracer_.history_length = std::chrono::hours(1);
  }

  Flags flags() override {
    const FlagGroup serving{"Snapshots",
                            {{"--interval", "TIME", "Time between snapshots (default 5s)",
                              duration_into(set(interval_), kShortestInterval)},
                             {"--keep-ended", "TIME", "How long an ended process is still shown (default 1m)",
                              duration_into(set(tracer_.aggregator.keep_ended))}}};
    return {target_flags(tracer_, false), view_flags(tracer_.plan, views_),
            cost_flags(tracer_.target),   serving,
            outputs_.tracing_flags(),     dumps_.flags(),
            server_flags(server_),        kernel_flags(tracer_.kernel)};
  }

  Status check(const std::vector<std::string>& /*words*/, const std::vector<std::string>& after_dashes) override {
    if (!after_dashes.empty()) return Error("serve runs no command").with_hint("use trace -- COMMAND");
    LB_TRY(check_targets(tracer_, false));
    if (!views_.empty()) server_.default_view = views_.front();
    LB_TRY(check_server(server_));
    return choose_views(tracer_.plan, views_, views_with(&ViewInfo::in_serve));
  }

  Result<int> run() override {
    LB_TRY(outputs_.check());
    LB_TRY(dumps_.check());
    std::signal(SIGPIPE, SIG_IGN);
    const Signals signals{SIGINT, SIGTERM};
    const std::unique_ptr<HttpServer> server = LB_TRY(HttpServer::listen(server_));
    tracer_.measure_every = std::min<Duration>(seconds(2), interval_);
    const std::unique_ptr<Tracer> tracer = LB_TRY(Tracer::start(tracer_, nullptr));
    const auto first = std::make_shared<const Snapshot>(tracer->snapshot());
    server->publish(first);
    outputs_.record(*first);
    log_line("listening on " + server->metrics_url());
    log_line("tracing " + describe_targets(*first));

    // It outlives its targets, so that their last figures can still be scraped.
    for (Duration last = monotonic_now(); !signals.take();) {
      wait_readable({signals.fd()}, std::min(last + interval_, monotonic_now() + kSweepEvery));
      tracer->sweep();
      if (monotonic_now() < last + interval_) continue;
      const auto snapshot = std::make_shared<const Snapshot>(tracer->snapshot());
      server->publish(snapshot);
      outputs_.record(*snapshot);
      dumps_.consider(*snapshot, server_.default_view);
      last = monotonic_now();
    }
    return outputs_.finish(tracer->snapshot(), {.view = views_.empty() ? View::kHeap : views_.front()});
  }

 private:
  TracerOptions tracer_;
  std::vector<View> views_;
  Outputs outputs_;
  Dumps dumps_;
  ServerOptions server_{.address = "127.0.0.1:9851", .default_view = View::kResident};
  Duration interval_ = seconds(5);
};

}  // namespace

std::unique_ptr<CliCommand> make_serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace livebytes
