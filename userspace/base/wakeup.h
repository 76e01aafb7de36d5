// The things that a thread can wait for with poll: signals, and a nudge from another thread.
#pragma once

#include <csignal>
#include <initializer_list>
#include <optional>

#include "base/clock.h"
#include "base/unique_fd.h"

namespace livebytes {

// This and Signals throw if there is no descriptor to be had.
class Wakeup {
 public:
  Wakeup();
  void notify() const;
  // Whether there was a notice since the last call.
  [[nodiscard]] bool take() const;
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
};

// Blocks signals so that they can be read. Make it before any thread starts, as threads inherit the block.
class Signals {
 public:
  struct Received {
    int number;
    bool from_keyboard;  // Ctrl-C, which the whole foreground group gets
  };

  // SIGHUP and SIGTSTP are left out where they are ignored, as the first is under nohup.
  Signals(std::initializer_list<int> numbers);
  [[nodiscard]] std::optional<Received> take() const;
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
};

// Does what a SIGTSTP that was read would have done: nothing if SIGCONT has come since.
void stop_until_continued();

// Threads inherit the mask, so those started under this never take a signal that the tracer waits for.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// Returns when one of them is readable, or at `deadline` on the monotonic clock.
void wait_readable(std::initializer_list<int> fds, Duration deadline);
bool is_readable(int fd);

}  // namespace livebytes
