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
    kBecomeContinuous,  // the open window has turned out to fit the budget
  };

  // Probes start out on.
  WindowPolicy(double share, Duration now) : budget_(share), state_(Continuous{now}) {}

  [[nodiscard]] const Budget& budget() const { return budget_; }
  [[nodiscard]] Mode mode() const {
    return std::holds_alternative<Continuous>(state_) ? Mode::kContinuous : Mode::kWindows;
  }
  // Unset while the probes are off.
  [[nodiscard]] std::optional<Duration> probing_since() const;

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
  };
  struct Closed {};

  Budget budget_;
  std::variant<Continuous, Open, Closed> state_;
};

}  // namespace livebytes
