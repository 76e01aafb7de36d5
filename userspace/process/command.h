// A command that livebytes launches. It is forked first and waits, so that it inherits nothing of the tracer's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/unique_fd.h"

namespace livebytes {

class LaunchedCommand {
 public:
  // Call before starting threads or changing signals and limits. A command that is never released never runs.
  static Result<LaunchedCommand> prepare(const std::vector<std::string>& arguments);

  [[nodiscard]] int pid() const { return pid_; }
  void release();
  // Once the process has ended: why its program could not be run, if that was the reason.
  [[nodiscard]] Status check_started() const;

 private:
  LaunchedCommand() = default;

  int pid_ = 0;
  std::string name_;
  UniqueFd channel_;
};

// The status with which a shell would report a wait status.
int shell_status(int wait_status);

}  // namespace livebytes
