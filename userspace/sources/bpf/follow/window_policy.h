// Decides when a process's allocator probes are on. It touches nothing itself.
#pragma once

#include <variant>

#include "model/owner.h"
#include "sources/bpf/follow/budget.h"

namespace livebytes {

class WindowPolicy {
 public:
  enum class Action : std::uint8_t {
    kNone,
    kOpenWindow,
    kCloseWindow,
    kOpenObjectWindow,  // whatever the state of the other probes
    kBecomeContinuous,  // the open window has turned out to fit the budget
  };

  // For a process that is there when tracing starts. Its probes start out on.
  WindowPolicy(double share, Duration now) : budget_(share), state_(Continuous{now}) {}

  [[nodiscard]] const Budget& budget() const { return budget_; }
  [[nodiscard]] Mode mode() const {
    return std::holds_alternative<Continuous>(state_) ? Mode::kContinuous : Mode::kWindows;
  }
  // Unset while the probes are off.
  [[nodiscard]] std::optional<Duration> probing_since() const;

  // Of the window that is open: a bit for each lb_size_class that it passes over.
  [[nodiscard]] std::uint64_t sizes_passed_over() const;

  // A child's probes start out on only if this process pays for them. `held` children can be probed before they run, so
  // they are worth paying for even while this process's own probes are off.
  WindowPolicy for_child(Duration now, bool held);
  void inherit_from(const WindowPolicy& child) { budget_.inherit_from(child.budget_); }
  // For an exec, which starts the tables anew.
  void begin_program(Duration now);

  // For probes that are on, and have used up the credit.
  void close();
  // `may_open` is false while the process cannot take probes.
  Action account(const Spending& spending, Duration now, bool may_open);

 private:
  struct Continuous {
    Duration since;
  };
  struct Open {
    Duration since;
    std::uint64_t sizes_passed_over = 0;
  };
  struct Closed {};

  using State = std::variant<Continuous, Open, Closed>;

  WindowPolicy(const Budget& budget, State state) : budget_(budget), state_(state) {}

  Budget budget_;
  State state_;
  int aimed_in_a_row_ = 0;
  int object_windows_in_a_row_ = 0;
};

}  // namespace livebytes
