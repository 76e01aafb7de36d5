// Holds the probes of a process, and of the children that it starts, to a share of their running time.
#pragma once

#include <cstdint>

#include "abi/tables.h"
#include "sources/bpf/follow/slowdown.h"
#include "sources/bpf/follow/thinning.h"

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
  [[nodiscard]] std::uint32_t page_shift() const { return LB_FINEST_PAGE_SHIFT + pages_.steps(); }
  [[nodiscard]] std::uint32_t mapping_shift() const { return mappings_.steps(); }

  // For a process whose probes are off.
  [[nodiscard]] bool may_open_window() const;
  [[nodiscard]] bool may_open_object_window(bool is_probing) const;
  void open_window();
  void close_window();
  // Lets the next window open as soon as it is paid for.
  void begin_program() { had_window_ = false; }

 private:
  void change_credit(double ns);
  [[nodiscard]] double price_of_first_window() const;
  void thin_samples(const Spending& spending, double earned_ns);

  double share_;
  double full_ns_;
  double credit_ns_;
  double credit_without_waiting_ns_;  // had it earned by CPU time alone; no more than this passes to a parent
  double call_ns_;
  double busy_cores_ = 1;
  Thinning pages_;
  Thinning mappings_;
  Duration since_thinning_{};
  bool had_window_ = true;
  Duration since_window_{};
  std::uint64_t rss_bytes_ = 0;
  std::uint64_t rss_after_window_ = 0;
  bool is_sought_ = false;
};

}  // namespace livebytes
