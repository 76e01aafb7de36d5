// What each command gives the command line.
#pragma once

#include <memory>

#include "cli/flags.h"

namespace livebytes {

class CliCommand {
 public:
  virtual ~CliCommand() = default;

  // Their readers write into this object.
  virtual Flags flags() = 0;
  // Takes the words that are no flags, and those after "--". An error is a usage error.
  virtual Status check(const std::vector<std::string>& words, const std::vector<std::string>& after_dashes) = 0;
  // Returns the exit status.
  virtual Result<int> run() = 0;
};

std::unique_ptr<CliCommand> make_trace_command();
std::unique_ptr<CliCommand> make_serve_command();
std::unique_ptr<CliCommand> make_report_command();
std::unique_ptr<CliCommand> make_diff_command();
std::unique_ptr<CliCommand> make_doctor_command();

}  // namespace livebytes
