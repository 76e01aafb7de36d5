#include "base/wakeup.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <vector>

#include "base/error.h"

namespace livebytes {
namespace {

UniqueFd checked(int fd) {
  if (fd < 0) throw std::runtime_error(Error::from_errno(errno, "wait for events").text());
  return UniqueFd(fd);
}

}  // namespace

Wakeup::Wakeup() : fd_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) {}
void Wakeup::notify() const { eventfd_write(fd(), 1); }

bool Wakeup::take() const {
  eventfd_t count = 0;
  return eventfd_read(fd(), &count) == 0;
}

Signals::Signals(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) {
    // A blocked signal is queued even if it is ignored.
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if ((number != SIGHUP && number != SIGTSTP) || action.sa_handler != SIG_IGN) sigaddset(&set, number);
  }
  sigset_t blocked = set;
  // It continues a process all the same, and then stays pending until the next signal to stop.
  if (sigismember(&set, SIGTSTP) == 1) sigaddset(&blocked, SIGCONT);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  fd_ = checked(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
}

void stop_until_continued() {
  sigset_t set;
  if (sigpending(&set) == 0 && sigismember(&set, SIGCONT) == 1) return;
  sigemptyset(&set);
  sigaddset(&set, SIGTSTP);
  raise(SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

std::optional<Signals::Received> Signals::take() const {
  signalfd_siginfo info{};
  if (read(fd(), &info, sizeof(info)) != sizeof(info)) return std::nullopt;
  return Received{static_cast<int>(info.ssi_signo), info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL};
}

void wait_readable(std::initializer_list<int> fds, Duration deadline) {
  std::vector<pollfd> watched;
  for (const int fd : fds) watched.push_back({.fd = fd, .events = POLLIN});
  const std::int64_t left = std::max(deadline - monotonic_now(), Duration()).count();
  const timespec timeout{left / std::nano::den, left % std::nano::den};
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
}

bool is_readable(int fd) {
  pollfd watched{.fd = fd, .events = POLLIN};
  return poll(&watched, 1, 0) > 0;
}

}  // namespace livebytes
