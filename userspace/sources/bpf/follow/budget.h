// Holds the probes of a process, and of the children that it starts, to a share of their running time.
#pragma once

#include <cstdint>

#include "abi/tables.h"
#include "sources/bpf/follow/slowdown.h"

namespace livebytes {

// Breakpoints may still be hit for this long after they were told to come off.
inline constexpr Duration kTakingProbesOff = std::chrono::milliseconds(50);
// What the hooks on its fork and its exit cost a child. Nearly all of it is cache misses, so it is not measured here.
inline constexpr Duration kFollowingChild = std::chrono::microseconds(10);
// A process that is there when tracing starts is lent the credit of this much running time.
inline constexpr Duration kLentRunningTime = kSlowdownSpan / 2;

// A bucket of credit: it fills as the process runs, probes drain it, and a window of probing ends when it is empty.
// A child has only what its parent gives it and what it earns, and leaves its parent the rest, or its debt.
class Budget {
 public:
  // Starts with the loan.
  explicit Budget(double share);

  void account(const Spending& spending);

  [[nodiscard]] bool can_fund_child() const;
  // With `funded`, the child takes a part of the credit, and pays for its probes to be attached.
  Budget for_child(bool funded);
  void inherit_from(const Budget& child);

  [[nodiscard]] bool is_spent() const { return credit_ns_ <= 0; }
  // How many more probed calls the credit pays for.
  [[nodiscard]] std::uint64_t calls_left() const;
  // Where probes that have cost `so_far` will have spent this share of the credit.
  [[nodiscard]] lb_limit limit_after(const lb_cost& so_far, double share = 1) const;
  // One page in 1 << this is sampled.
  [[nodiscard]] std::uint32_t page_shift() const { return page_shift_; }

  // For a process whose probes are off.
  [[nodiscard]] bool may_open_window() const;
  [[nodiscard]] bool may_open_object_window(bool is_probing) const;
  void open_window();
  void close_window();
  // Lets the next window open as soon as it is paid for.
  void begin_program() { had_window_ = false; }

 private:
  struct PageCosts {
    double spent_ns = 0;
    double earned_ns = 0;
  };

  void change_credit(double ns);
  [[nodiscard]] double price_of_first_window() const;
  void note_pages(PageCosts costs);
  void adjust_page_shift();

  double share_;
  double full_ns_;
  double credit_ns_;
  double credit_without_waiting_ns_;  // had it earned by CPU time alone; no more than this passes to a parent
  double call_ns_;
  double busy_cores_ = 1;
  std::uint32_t page_shift_ = LB_FINEST_PAGE_SHIFT;
  PageCosts recent_pages_;
  PageCosts all_pages_;
  Duration since_page_shift_{};
  bool had_window_ = true;
  Duration since_window_{};
  std::uint64_t rss_bytes_ = 0;
  std::uint64_t rss_after_window_ = 0;
  bool is_sought_ = false;
};

}  // namespace livebytes
