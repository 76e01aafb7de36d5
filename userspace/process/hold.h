// Holds a launched command and its descendants at fork, exec and new code, until the probes are in place.
// It is built on ptrace, which the kernel ends by itself when the thread that began it ends, however that happens.
#pragma once

#include <functional>
#include <optional>

#include "base/error.h"

namespace livebytes {

// Returns once the kernel has let go of all that `work` held.
void run_on_own_thread(const std::function<void()>& work);

Status begin_holding(int pid);

// A held thread that waits for us, or a child that has ended.
struct Stop {
  int tid = 0;
  int wait_status = 0;

  [[nodiscard]] bool ended() const;
  [[nodiscard]] bool about_to_exit() const;
  // For a thread that is about to exit.
  [[nodiscard]] bool is_killed() const;
  [[nodiscard]] bool after_exec() const;
  // The signal that is about to be delivered, or 0.
  [[nodiscard]] int signal() const;
};

std::optional<Stop> next_stop();

// Lets the thread go on as it would have, but for a signal of our own, which is dropped.
void resume(const Stop& stop, bool drop_signal);
// The same, and it is never held again, nor is what it starts.
void let_go(const Stop& stop, bool drop_signal);

}  // namespace livebytes
