// A child whose name and environment are the input, read from the real /proc. A zero byte ends the name.
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/numbers.h"
#include "process/identity.h"
#include "process/procfs.h"
#include "process/shadow_stack.h"
#include "process/threads.h"
#include "tests/fuzz/scratch_folder.h"

namespace livebytes::fuzz {
namespace {

// It ends when its channel closes.
class WaitingChild {
 public:
  WaitingChild(std::string program, std::string variables) {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "a channel is made");
    channel_ = UniqueFd(ends[0]);
    const UniqueFd its_end(ends[1]);
    std::vector<char*> environment;
    for (std::size_t at = 0; at < variables.size(); at += std::strlen(&variables[at]) + 1) {
      // The loader would act on these.
      if (!std::string_view(&variables[at]).starts_with("LD_")) environment.push_back(&variables[at]);
    }
    environment.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
      posix_spawn_file_actions_adddup2(&actions, its_end.get(), stream);
    const std::array<char*, 2> arguments{program.data()};
    const int failure = posix_spawn(&pid_, program.c_str(), &actions, nullptr, arguments.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    require(failure == 0, "the child starts");
  }
  WaitingChild(const WaitingChild&) = delete;
  WaitingChild& operator=(const WaitingChild&) = delete;
  ~WaitingChild() {
    channel_ = UniqueFd();
    waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] bool echoes() const {
    char letter = 'x';
    return send(channel_.get(), &letter, 1, MSG_NOSIGNAL) == 1 && read(channel_.get(), &letter, 1) == 1;
  }

 private:
  int pid_ = 0;
  UniqueFd channel_;
};

}  // namespace

void process(Bytes input) {
  constexpr std::size_t kLongestName = 15, kLongestEnvironment = 64 << 10;
  std::string_view text = as_text(input);
  const std::string name(take_field(text, '\0').substr(0, kLongestName));
  if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos) return;
  const ScratchFolder folder;
  const std::string program = folder.path() + "/" + name;
  std::filesystem::create_symlink("/bin/cat", program);
  const WaitingChild child(program, std::string(text.substr(0, kLongestEnvironment)));
  if (!child.echoes()) return;

  const int pid = child.pid();
  require(read_comm(pid) == name, "the name is read as it is");
  const auto status = read_status(pid);
  require(status && status->pid == pid && status->parent == getpid(), "a name cannot forge a line of the status");
  const auto age = read_age(pid);
  require(age && *age < std::chrono::minutes(1), "a name cannot shift the fields of stat");
  require(read_threads(pid).size() == 1 && still_runs(pid) && !has_ended(pid), "a name cannot hide a thread");
  require(read_rank(pid).value_or(0) >= 0, "a rank is not negative");
  (void)may_use_shadow_stack(pid);
}

}  // namespace livebytes::fuzz
