#include "symbols/debuginfod.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace livebytes {
namespace {

constexpr int kDownloadsAtOnce = 3;
constexpr std::size_t kMostClientOutput = 8192;

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

// Returns a descriptor of the child, since the hold may reap it and its pid be used again.
Result<UniqueFd> start_client(const std::vector<std::string>& words, const std::vector<std::string>& environment,
                              int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addclose(&actions, STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int failure = posix_spawn(&pid, words[0].c_str(), &actions, &attributes, pointers_to(words).data(),
                                  pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return Error::from_errno(failure, "run " + words[0]);
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

// The last line that it prints: a file's path, or why it has none.
Result<std::string> run_client(const std::vector<std::string>& words, const std::vector<std::string>& environment,
                               int stop_fd) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Error::from_errno(errno, "make a pipe");
  const UniqueFd reader(ends[0]);
  const UniqueFd child = LB_TRY(start_client(words, environment, UniqueFd(ends[1]).get()));
  std::string output;
  std::array<char, 1024> piece{};
  while (!is_readable(stop_fd)) {
    wait_readable({reader.get(), stop_fd}, monotonic_now() + std::chrono::hours(1));
    if (!is_readable(reader.get())) continue;
    const ssize_t count = TEMP_FAILURE_RETRY(read(reader.get(), piece.data(), piece.size()));
    if (count <= 0) break;
    output.append(piece.data(), count);
    output.erase(0, output.size() - std::min(output.size(), kMostClientOutput));
  }
  siginfo_t ending{};
  if (child && syscall(SYS_pidfd_send_signal, child.get(), SIGKILL, nullptr, 0) == 0)
    TEMP_FAILURE_RETRY(waitid(P_PIDFD, child.get(), &ending, WEXITED));
  const std::string_view lines = trim(output);
  return std::string(lines.substr(lines.rfind('\n') + 1));
}

}  // namespace

Result<std::string> find_debuginfod_client() {
  if (auto path = find_on_path("debuginfod-find")) return std::move(*path);
  return Error("debuginfod-find is not on the PATH")
      .with_hint("install the package debuginfod, or elfutils-debuginfod-client");
}

Debuginfod::Debuginfod(const std::vector<std::string>& urls)
    : environment_{fmt::format("DEBUGINFOD_URLS={}", fmt::join(urls, " ")), "LC_ALL=C"} {
  for (char** variable = environ; *variable; ++variable) {
    const std::string_view text = *variable;
    if (!text.starts_with("DEBUGINFOD_URLS=") && !text.starts_with("LC_ALL=")) environment_.emplace_back(text);
  }
  const SignalsBlocked blocked;
  for (int count = 0; count < kDownloadsAtOnce; ++count) workers_.emplace_back(&Debuginfod::work, this);
}

Debuginfod::~Debuginfod() {
  {
    const std::lock_guard lock(mutex_);
    stop_.notify();
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

std::shared_ptr<DebugDownload> Debuginfod::ask(const std::string& build_id) {
  if (!is_build_id(build_id)) return nullptr;
  auto download = std::make_shared<DebugDownload>(build_id);
  const std::lock_guard lock(mutex_);
  std::erase_if(waiting_, [](const auto& entry) { return entry.expired(); });
  waiting_.push_back(download);
  changed_.notify_one();
  return download;
}

std::shared_ptr<DebugDownload> Debuginfod::next_download() {
  const auto is_urgent = [](const std::weak_ptr<DebugDownload>& entry) {
    const auto download = entry.lock();
    return download && download->is_urgent_;
  };
  std::unique_lock lock(mutex_);
  while (!is_readable(stop_.fd())) {
    if (waiting_.empty()) {
      changed_.wait(lock);
      continue;
    }
    auto chosen = std::ranges::find_if(waiting_, is_urgent);
    if (chosen == waiting_.end()) chosen = waiting_.begin();
    auto download = chosen->lock();
    waiting_.erase(chosen);
    if (download) return download;
  }
  return nullptr;
}

void Debuginfod::work() {
  while (const auto download = next_download()) {
    auto files = fetch_files(download->build_id_);
    if (!is_readable(stop_.fd())) download->promise_.set_value(std::move(files));
  }
}

Result<DebugDownload::Files> Debuginfod::fetch_files(const std::string& build_id) const {
  DebugDownload::Files files{LB_TRY(fetch(build_id))};
  const std::string shared_id = files.debug ? shared_debug_id(*files.debug) : "";
  if (is_build_id(shared_id)) files.shared_debug = LB_TRY(fetch(shared_id));
  return files;
}

Result<std::optional<ElfFile>> Debuginfod::fetch(const std::string& build_id) const {
  const std::string answer =
      LB_TRY(run_client({LB_TRY(find_debuginfod_client()), "debuginfo", build_id}, environment_, stop_.fd()));
  if (answer.ends_with("No such file or directory")) return std::optional<ElfFile>();
  if (!answer.ends_with(build_id + "/debuginfo")) {
    return Error("debuginfod-find failed (" + answer + ")")
        .with_hint("check the URL given to --debuginfod, and that DEBUGINFOD_CACHE_PATH or ~/.cache can be written");
  }
  auto file = ElfFile::open(LB_TRY(open_regular_file(answer)));
  if (file && file->build_id() == build_id) return std::optional(file.take());
  return Error("debuginfod gave a file that is not of this build")
      .with_hint("delete " + answer + ", and mend the server");
}

}  // namespace livebytes
