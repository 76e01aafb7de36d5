// The trace command.
#pragma once

#include "exporters/terminal.h"
#include "tracing/tracer.h"

namespace livebytes {

struct TraceOptions {
  TracerOptions tracer;
  std::vector<std::string> command;
  Duration interval = std::chrono::seconds(5);
  std::optional<Duration> duration;
  TerminalOptions terminal;
  std::vector<std::string> outputs;
  std::string listen;
};

// Returns the exit status.
Result<int> run(TraceOptions options);

}  // namespace livebytes
