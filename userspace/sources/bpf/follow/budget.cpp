#include "sources/bpf/follow/budget.h"

#include <algorithm>

namespace livebytes {
namespace {

// Counted costs leave out the caches that probes disturb, and the test that every fault and system call passes.
constexpr double kCountedShare = 0.4;
// The bucket holds this much running time's worth, which bounds how long a window slows a process.
constexpr double kBucketNs = 8e9;
// A process that mostly waits is treated as this busy, or it could never afford a probe.
constexpr double kLeastBusy = 0.1;
constexpr double kFirstGuessCallNs = 3000;
constexpr std::uint64_t kCallsToLearnFrom = 1000;
constexpr std::uint32_t kCoarsestPageShift = 12;
constexpr std::uint64_t kGrowthBytes = 1 << 20;
constexpr Duration kWindowEveryIfLevel = std::chrono::seconds(60);

double nanoseconds(Duration duration) { return static_cast<double>(duration.count()); }

}  // namespace

Budget::Budget(double share)
    : share_(share * kCountedShare),
      full_ns_(share_ * kBucketNs),
      credit_ns_(full_ns_ / 2),
      call_ns_(kFirstGuessCallNs) {}

void Budget::account(const Spending& spending) {
  const double earned =
      share_ * std::max(nanoseconds(spending.cpu - spending.probes), kLeastBusy * nanoseconds(spending.wall));
  credit_ns_ = std::min(credit_ns_ + earned - nanoseconds(spending.probes), full_ns_);
  if (spending.calls >= kCallsToLearnFrom) {
    call_ns_ = nanoseconds(spending.probes - spending.pages) / static_cast<double>(spending.calls);
  }

  // Pages get at most half. A burst is let pass while there is credit, as the finer sample is worth having.
  double pages = nanoseconds(spending.pages);
  if (pages < earned / 8 && page_shift_ > LB_FINEST_PAGE_SHIFT) --page_shift_;
  while (pages > earned / 2 && credit_ns_ < full_ns_ / 2 && page_shift_ < kCoarsestPageShift) {
    ++page_shift_;
    pages /= 2;
  }
  since_window_ += spending.wall;
  rss_bytes_ = spending.rss_bytes;
}

std::uint64_t Budget::calls_left() const {
  return static_cast<std::uint64_t>(std::max(credit_ns_, 0.0) / std::max(call_ns_, 1.0));
}

void Budget::close_window() {
  since_window_ = {};
  rss_after_window_ = rss_bytes_;
}

bool Budget::may_open_window() const {
  const bool growing = rss_bytes_ >= rss_after_window_ + kGrowthBytes;
  return credit_ns_ >= full_ns_ && (growing || since_window_ >= kWindowEveryIfLevel);
}

}  // namespace livebytes
