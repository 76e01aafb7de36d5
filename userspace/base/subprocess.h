// Runs a helper program to its end, and can kill it at any moment.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"

namespace livebytes {

struct Subprocess {
  std::vector<std::string> words;        // the first is the program's path
  std::vector<std::string> environment;  // livebytes's own, if empty
  int stop_fd = -1;                      // it is killed once this is readable
  Duration time_limit = std::chrono::hours(24);
};

struct SubprocessEnd {
  std::string last_line;         // of its standard output and error together
  std::optional<int> exit_code;  // unset if a signal ended it, or the hold has reaped it
  bool timed_out = false;
};

// Where memory runs out, the kernel picks the helper before livebytes or a target.
Result<SubprocessEnd> run_subprocess(const Subprocess& subprocess);

}  // namespace livebytes
