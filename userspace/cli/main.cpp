// The entry point: runs the command asked for, and turns its error into one message and an exit status.
#include <cstdio>

#include "base/log.h"
#include "cli/arguments.h"

namespace livebytes {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

Result<int> run(const PrintText& request) {
  std::fputs(request.text.c_str(), stdout);
  return 0;
}

int run_command_line(std::vector<std::string> arguments) {
  auto request = parse_arguments(std::move(arguments));
  const Result<int> status =
      request ? std::visit([](auto& options) { return run(std::move(options)); }, *request) : request.error();
  if (status) return *status;
  log_line(status.error().text());
  return request ? kFailure : kUsageError;
}

}  // namespace
}  // namespace livebytes

int main(int argc, char** argv) {
  try {
    return livebytes::run_command_line({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    livebytes::log_line(error.what());
    return livebytes::kFailure;
  }
}
