// The source that probes feed. Its follower has a thread of its own, so that targets never wait for a snapshot.
#pragma once

#include "process/command.h"
#include "session/source.h"
#include "sources/bpf/plan/settings.h"
#include "sources/census/traced_blocks.h"

namespace livebytes {

class BpfSource : public Source, public TracedBlocks {
 public:
  // Returns once the probes are live. `command` may be null. Every thread so far must have SIGCHLD blocked, but this
  // one.
  static Result<std::unique_ptr<BpfSource>> start(const TraceSettings& settings, LaunchedCommand* command);

  // When the probes began.
  [[nodiscard]] virtual Epoch epoch() const = 0;
  // Set once the launched command has been reaped.
  [[nodiscard]] virtual std::optional<int> command_wait_status() const = 0;
};

// Reads registers with BPF, and no pause. It does nothing where the kernel or a lack of privileges does not allow that.
RegisterReader make_register_reader(const std::vector<std::string>& disabled_features);

}  // namespace livebytes
