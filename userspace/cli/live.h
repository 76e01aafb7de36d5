// What trace and serve share: a session over the probes, with the outputs and the server that were asked for.
#pragma once

#include "cli/outputs.h"
#include "exporters/http/server.h"
#include "sources/bpf/bpf_source.h"

namespace livebytes {

struct LiveOptions {
  TraceSettings settings;
  SessionOptions session;
  Outputs outputs;
  ExportOptions exports;
  ServerOptions server;
  // Follows the line that tells that probes are live. Unset for no such line.
  std::optional<std::string> announcement_ending;
};

struct LiveOutcome {
  int exit_status = 0;
  std::optional<int> command_wait_status;
  std::vector<Signals::Received> signals;
  bool ended_to_pause = false;  // by SIGTSTP, and livebytes has been continued since
};

ServerOptions server_options(const LiveOptions& options);
// Comes before the first trace, under a BackgroundLog. Returns the server, or null if none was asked for.
Result<std::unique_ptr<HttpServer>> prepare_live(const LiveOptions& options);

// `server` and `command` may be null. `add_sinks` adds those that only one command has.
Result<LiveOutcome> run_live(const LiveOptions& options, HttpServer* server, const Signals& signals,
                             LaunchedCommand* command, const std::function<void(Session&)>& add_sinks);

}  // namespace livebytes
