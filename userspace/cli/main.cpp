// The entry point: runs the command asked for, and turns its error into one message and an exit status.
#include <sys/prctl.h>

#include <cstdio>
#include <cstdlib>
#include <new>

#include "base/log.h"
#include "cli/arguments.h"
#include "exporters/http/capture.h"

namespace livebytes {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

// For any thread. The kernel takes the probes off and releases held processes.
void exit_for_lack_of_memory() {
  std::fputs("livebytes: out of memory; raise its own limit, or give it fewer processes or recordings\n", stderr);
  std::_Exit(kFailure);
}

int run_command_line(std::vector<std::string> arguments) {
  const auto command = parse_arguments(std::move(arguments));
  if (command && !*command) return 0;
  const Result<int> status = command ? (*command)->run() : command.error();
  if (status) return *status;
  log_line(status.error().text());
  return command ? kFailure : kUsageError;
}

}  // namespace
}  // namespace livebytes

int main(int argc, char** argv) {
  std::set_new_handler(livebytes::exit_for_lack_of_memory);
  // A capture is started by that path, and would show as "exe".
  if (argc > 0 && std::string_view(argv[0]) == livebytes::kCaptureProgram) prctl(PR_SET_NAME, "livebytes");
  try {
    return livebytes::run_command_line({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    livebytes::log_line(error.what());
    return livebytes::kFailure;
  }
}
