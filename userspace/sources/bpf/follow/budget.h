// Holds the probes of one process to a share of its CPU time.
#pragma once

#include <cstdint>
#include <optional>

#include "abi/tables.h"
#include "base/clock.h"

namespace livebytes {

// What happened between two readings.
struct Spending {
  Duration wall{};
  Duration cpu{};
  Duration probes{};  // all that tracing added
  Duration pages{};   // the part of it that went to sampling pages
  std::uint64_t calls = 0;
  std::uint64_t rss_bytes = 0;  // at the second reading
};

// A bucket of credit: it fills as the process runs, probes drain it, and a window of probing ends when it is empty.
class Budget {
 public:
  explicit Budget(double share);

  void account(const Spending& spending);

  // How many more probed calls the credit pays for.
  [[nodiscard]] std::uint64_t calls_left() const;
  // One page in 1 << this is sampled.
  [[nodiscard]] std::uint32_t page_shift() const { return page_shift_; }

  void close_window();
  // For a process whose probes are off.
  [[nodiscard]] bool may_open_window() const;

 private:
  double share_;
  double full_ns_;
  double credit_ns_;
  double call_ns_;
  std::uint32_t page_shift_ = LB_FINEST_PAGE_SHIFT;
  Duration since_window_{};
  std::uint64_t rss_bytes_ = 0;
  std::uint64_t rss_after_window_ = 0;
};

}  // namespace livebytes
