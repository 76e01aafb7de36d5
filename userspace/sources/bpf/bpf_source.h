// The source that probes feed. Its follower has a thread of its own, so that targets never wait for a snapshot.
#pragma once

#include "process/command.h"
#include "session/source.h"
#include "sources/bpf/plan/settings.h"

namespace livebytes {

class BpfSource : public Source {
 public:
  // Returns once the probes are live. `command` may be null. Every thread so far must have SIGCHLD blocked, but this
  // one.
  static Result<std::unique_ptr<BpfSource>> start(const TraceSettings& settings, LaunchedCommand* command);

  // When the probes began.
  [[nodiscard]] virtual Epoch epoch() const = 0;
  // Set once the launched command has been reaped.
  [[nodiscard]] virtual std::optional<int> command_wait_status() const = 0;
};

}  // namespace livebytes
