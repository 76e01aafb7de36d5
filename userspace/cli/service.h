// What serve does once its flags are read: one trace after another, with reloads in between.
#pragma once

#include "cli/live.h"
#include "exporters/sinks/dump_sink.h"

namespace livebytes {

struct ServiceOptions {
  LiveOptions live;
  DumpOptions dumps;
  std::optional<std::size_t> kept_recordings;  // of earlier traces; unset for all
  // Each as "--name=value". A change to one of these takes a new trace.
  std::vector<std::string> trace_flags;
};

// A pipe would now be empty, or would block. An empty path passes.
Status check_can_be_reread(const std::string& path);

// At SIGHUP it calls `reread`. Returns the exit status.
Result<int> run_service(ServiceOptions options, const std::function<Result<ServiceOptions>()>& reread);

}  // namespace livebytes
