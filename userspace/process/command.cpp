#include "process/command.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/files.h"

namespace livebytes {
namespace {

constexpr int kCannotRunStatus = 127;

Status check_runnable(const std::string& name) {
  const auto path = find_on_path(name);
  if (!path)
    return Error("cannot run " + name + ": command not found").with_hint("give its full path, as sudo may change PATH");
  struct stat status {};
  if (stat(path->c_str(), &status) != 0 || access(path->c_str(), X_OK) != 0)
    return Error::from_errno(errno, "run " + name);
  return S_ISDIR(status.st_mode) ? Error::from_errno(EISDIR, "run " + name) : Status();
}

[[noreturn]] void run_when_released(int channel, std::vector<std::string> arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
    execvp(argv[0], argv.data());
    const int error = errno;
    send(channel, &error, sizeof(error), MSG_NOSIGNAL);
  }
  _exit(kCannotRunStatus);
}

}  // namespace

Result<LaunchedCommand> LaunchedCommand::prepare(const std::vector<std::string>& arguments) {
  LB_TRY(check_runnable(arguments.front()));
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return Error::from_errno(errno, "start " + arguments.front());
  }
  LaunchedCommand command;
  command.name_ = arguments.front();
  command.channel_ = UniqueFd(ends[0]);
  const UniqueFd childs_end(ends[1]);
  command.pid_ = fork();
  if (command.pid_ < 0) return Error::from_errno(errno, "start " + command.name_);
  if (command.pid_ == 0) {
    command.channel_.reset();
    run_when_released(childs_end.get(), arguments);
  }
  return command;
}

void LaunchedCommand::release() { send(channel_.get(), "g", 1, MSG_NOSIGNAL); }

Status LaunchedCommand::check_started() const {
  int error = 0;
  if (recv(channel_.get(), &error, sizeof(error), MSG_DONTWAIT) != sizeof(error)) return {};
  return Error::from_errno(error, "run " + name_);
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

}  // namespace livebytes
