#include "sources/bpf/follow/budget.h"

#include <algorithm>

namespace livebytes {
namespace {

// Counted costs leave out the caches that probes disturb, and the test that every page passes. The margin also keeps
// a full bucket, spent at once, within the share.
constexpr double kCountedShare = 0.4;
constexpr double kFirstGuessCallNs = 3000;
// Attaching probes and taking them off both stop forks, and lock the memory of each process that maps the file.
constexpr double kAttachingNs = 1e6;
// With less, too much of a window's price would go to putting the probes on and taking them off.
constexpr double kShortWindowNs = 6 * kAttachingNs;
constexpr double kChildsPart = 1.0 / 3;
constexpr std::uint64_t kCallsToLearnFrom = 1000;
// Too few samples are taken in less time to judge their cost.
constexpr Duration kLeastBetweenThinnings = std::chrono::milliseconds(100);
constexpr std::uint64_t kGrowthBytes = 1 << 20;
constexpr Duration kWindowEveryIfLevel = std::chrono::seconds(60);

double nanoseconds(Duration duration) { return static_cast<double>(duration.count()); }

}  // namespace

Budget::Budget(double share)
    : share_(share * kCountedShare),
      full_ns_(share_ * nanoseconds(kSlowdownSpan)),
      credit_ns_(share_ * nanoseconds(kLentRunningTime)),
      credit_without_waiting_ns_(credit_ns_),
      call_ns_(kFirstGuessCallNs) {}

void Budget::change_credit(double ns) {
  const double most = had_window_ ? full_ns_ : std::max(full_ns_, price_of_first_window());
  credit_ns_ = std::min(credit_ns_ + ns, most);
  credit_without_waiting_ns_ = std::min(credit_without_waiting_ns_ + ns, credit_ns_);
}

void Budget::account(const Spending& spending) {
  if (spending.wall > Duration()) busy_cores_ = nanoseconds(spending.cpu) / nanoseconds(spending.wall);
  const double earned = share_ * nanoseconds(spending.running_time());
  credit_without_waiting_ns_ -= earned - share_ * nanoseconds(spending.own_time());
  change_credit(earned - nanoseconds(spending.probes + spending.unseen));
  if (spending.calls >= kCallsToLearnFrom) {
    call_ns_ = nanoseconds(spending.probes - spending.pages.cost - spending.mappings.cost) /
               static_cast<double>(spending.calls);
  }
  thin_samples(spending, earned);
  since_window_ += spending.wall;
  rss_bytes_ = spending.rss_bytes;
  is_sought_ = spending.sought_sizes != 0 || spending.seeks_objects;
}

void Budget::thin_samples(const Spending& spending, double earned_ns) {
  pages_.note(spending.pages, earned_ns);
  mappings_.note(spending.mappings, earned_ns);
  if ((since_thinning_ += spending.wall) < kLeastBetweenThinnings) return;
  since_thinning_ = {};
  for (Thinning* kind : {&pages_, &mappings_}) kind->adjust(credit_ns_ >= full_ns_ / 2);
}

bool Budget::can_fund_child() const {
  return credit_ns_ >= full_ns_ / 8 && credit_ns_ * kChildsPart >= 2 * kAttachingNs;
}

Budget Budget::for_child(bool funded) {
  const double gift = funded ? credit_ns_ * kChildsPart : 0;
  change_credit(-gift);
  Budget child = *this;
  child.credit_ns_ = child.credit_without_waiting_ns_ = gift;
  child.busy_cores_ = 1;
  child.pages_ = pages_.for_child();
  child.mappings_ = mappings_.for_child();
  child.since_thinning_ = child.since_window_ = {};
  child.had_window_ = false;
  if (funded) child.open_window();
  return child;
}

void Budget::inherit_from(const Budget& child) {
  // Children that wait side by side would otherwise earn for a parent many times what it could alone.
  const double earned = child.credit_without_waiting_ns_ - nanoseconds(kFollowingChild);
  // Following a child cannot be saved on, so it makes no debt, which could grow without end.
  change_credit(std::min(child.credit_ns_, std::max(earned, 0.0)));
  pages_.inherit_from(child.pages_);
  mappings_.inherit_from(child.mappings_);
}

std::uint64_t Budget::calls_left() const {
  return static_cast<std::uint64_t>(std::max(credit_ns_, 0.0) / std::max(call_ns_, 1.0));
}

lb_limit Budget::limit_after(const lb_cost& so_far, double share) const {
  return {so_far.calls + static_cast<std::uint64_t>(share * static_cast<double>(calls_left())) + 1,
          so_far.work_ns + static_cast<std::uint64_t>(share * std::max(credit_ns_, 0.0)) + 1};
}

// It covers the worst that closing can cost, as the process may not live to repay a debt.
double Budget::price_of_first_window() const { return 4 * kAttachingNs + busy_cores_ * nanoseconds(kTakingProbesOff); }

bool Budget::may_open_window() const {
  if (!had_window_) return credit_ns_ >= price_of_first_window();
  if (is_sought_ && credit_ns_ >= kShortWindowNs) return true;
  const bool growing = rss_bytes_ >= rss_after_window_ + kGrowthBytes;
  return credit_ns_ >= full_ns_ && (growing || since_window_ >= kWindowEveryIfLevel);
}

// It has hundreds of probes, which are hit for some milliseconds as they go on and come off.
bool Budget::may_open_object_window(bool is_probing) const {
  return credit_ns_ >= (is_probing ? full_ns_ / 2 : std::min(full_ns_, 3 * kShortWindowNs));
}

void Budget::open_window() {
  // Under a very small share, the whole price would leave nothing for calls.
  change_credit(-std::min(kAttachingNs, credit_ns_ / 2));
}

void Budget::close_window() {
  had_window_ = true;
  since_window_ = {};
  rss_after_window_ = rss_bytes_;
}

}  // namespace livebytes
