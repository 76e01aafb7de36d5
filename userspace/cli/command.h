// The commands, and what each gives the command line.
#pragma once

#include <array>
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

  std::vector<std::string> arguments;  // the command line that it was read from
  std::string config_file;             // that it named, if any
};

std::unique_ptr<CliCommand> make_trace_command();
std::unique_ptr<CliCommand> make_inspect_command();
std::unique_ptr<CliCommand> make_serve_command();
std::unique_ptr<CliCommand> make_report_command();
std::unique_ptr<CliCommand> make_diff_command();
std::unique_ptr<CliCommand> make_doctor_command();

inline constexpr const char* kSummary = "Shows which code holds a process's memory, from outside the process";

struct CommandInfo {
  const char* name;
  const char* summary;
  const char* arguments;
  const char* example;
  std::unique_ptr<CliCommand> (*make)();
  bool takes_recordings = false;
};

inline constexpr std::array kCommands{
    CommandInfo{"trace", "Trace processes, and report live bytes by stack", "TARGETS [FLAGS] [-- COMMAND ARGS...]",
                "sudo livebytes trace -p 4242 --duration 1m -o run.db", make_trace_command},
    CommandInfo{"inspect", "Show what is in a heap now, what holds it, and what is lost",
                "TARGETS | --core FILE [FLAGS]", "sudo livebytes inspect -p 4242", make_inspect_command},
    CommandInfo{"serve", "Keep tracing within a budget, and answer over HTTP", "TARGETS [FLAGS]",
                "sudo livebytes serve --comm server", make_serve_command},
    CommandInfo{"report", "Show a moment of one or more recordings, with verdicts", "RECORDING... [FLAGS]",
                "livebytes report run.db --at peak -o peak.html", make_report_command, true},
    CommandInfo{"diff", "Compare two recordings, each FILE or FILE@MOMENT", "BEFORE AFTER [FLAGS]",
                "livebytes diff run.db@30s run.db@end", make_diff_command, true},
    CommandInfo{"doctor", "Show what this machine allows, and what would be probed", "[FLAGS]",
                "sudo livebytes doctor -p 4242", make_doctor_command},
};

}  // namespace livebytes
