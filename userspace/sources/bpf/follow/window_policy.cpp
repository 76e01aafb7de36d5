#include "sources/bpf/follow/window_policy.h"

namespace livebytes {

std::optional<Duration> WindowPolicy::probing_since() const {
  if (const auto* continuous = std::get_if<Continuous>(&state_)) return continuous->since;
  if (const auto* open = std::get_if<Open>(&state_)) return open->since;
  return std::nullopt;
}

std::uint64_t WindowPolicy::sizes_passed_over() const {
  const auto* open = std::get_if<Open>(&state_);
  return open ? open->sizes_passed_over : 0;
}

WindowPolicy WindowPolicy::for_child(Duration now, bool held) {
  const bool funded = (held || probing_since()) && budget_.can_fund_child();
  return {budget_.for_child(funded), funded ? State(Continuous{now}) : Closed{}};
}

void WindowPolicy::begin_program(Duration now) {
  budget_.begin_program();
  if (probing_since()) state_ = Continuous{now};
}

void WindowPolicy::close() {
  budget_.close_window();
  state_ = Closed{};
}

WindowPolicy::Action WindowPolicy::account(const Spending& spending, Duration now, bool may_open) {
  constexpr Duration kLongestWindow = std::chrono::seconds(10);
  constexpr Duration kLongestAimedWindow = std::chrono::seconds(1);
  // Reports show only windows that saw every size, so those must come too.
  constexpr int kMostAimedInARow = 3;
  budget_.account(spending);
  // The process may have gone quiet enough to be traced whole.
  if (sizes_passed_over() != 0 && now - std::get<Open>(state_).since > kLongestAimedWindow) {
    aimed_in_a_row_ = kMostAimedInARow;
    return Action::kCloseWindow;
  }
  if (const auto* open = std::get_if<Open>(&state_); open && now - open->since > kLongestWindow) {
    state_ = Continuous{open->since};
    return Action::kBecomeContinuous;
  }
  if (!may_open || std::holds_alternative<Open>(state_)) return Action::kNone;
  const bool is_probing = std::holds_alternative<Continuous>(state_);
  const int turn = spending.sought_sizes != 0 ? 1 : kMostAimedInARow;
  if (spending.seeks_objects && (is_probing || object_windows_in_a_row_ < turn)) {
    if (!budget_.may_open_object_window(is_probing)) return Action::kNone;
    budget_.open_window();
    object_windows_in_a_row_ += is_probing ? 0 : 1;
    return Action::kOpenObjectWindow;
  }
  if (is_probing || !budget_.may_open_window()) return Action::kNone;
  budget_.open_window();
  object_windows_in_a_row_ = 0;
  const bool is_aimed = spending.sought_sizes != 0 && aimed_in_a_row_ < kMostAimedInARow;
  aimed_in_a_row_ = is_aimed ? aimed_in_a_row_ + 1 : 0;
  state_ = Open{now, is_aimed ? ~spending.sought_sizes : 0};
  return Action::kOpenWindow;
}

}  // namespace livebytes
