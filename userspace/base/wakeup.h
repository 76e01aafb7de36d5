// The things that a thread can wait for with poll: signals, and a nudge from another thread.
#pragma once

#include <initializer_list>
#include <optional>

#include "base/clock.h"
#include "base/unique_fd.h"

namespace livebytes {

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
    bool from_terminal;  // and so sent to the whole foreground group
  };

  Signals(std::initializer_list<int> numbers);
  [[nodiscard]] std::optional<Received> take() const;
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
};

// Returns when one of them is readable, or at `deadline` on the monotonic clock.
void wait_readable(std::initializer_list<int> fds, Duration deadline);

}  // namespace livebytes
