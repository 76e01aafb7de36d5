// The budget holds a simulated process to its share, and spends it where the process grows.
#include "sources/bpf/follow/budget.h"

#include <gtest/gtest.h>

#include <random>

#include "sources/bpf/follow/window_policy.h"

namespace livebytes {
namespace {

using namespace std::chrono_literals;

constexpr double kShare = 0.02;

// A second of a process that uses a whole core.
Spending busy_second(std::uint64_t rss_bytes = 0) { return {.wall = 1s, .cpu = 1s, .rss_bytes = rss_bytes}; }

Budget budget_after_a_window() {
  Budget budget(kShare);
  budget.account({.probes = budget.calls_left() * 3us});
  budget.close_window();
  return budget;
}

int seconds_until_window(Budget budget, Spending second, std::uint64_t growth_a_second) {
  int seconds = 0;
  for (; !budget.may_open_window() && seconds < 1000; ++seconds) {
    second.rss_bytes += growth_a_second;
    budget.account(second);
  }
  return seconds;
}

TEST(Budget, ProbesNeverTakeMoreThanTheShare) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    const Duration call_cost = 1us + Duration(random() % 8000);
    const std::uint64_t calls_a_second = 20'000 + random() % 100'000;
    constexpr int kSeconds = 300;
    Budget budget(kShare);
    bool probing = true;
    Duration probes{};
    for (std::uint64_t second = 0; second < kSeconds; ++second) {
      Spending spending = busy_second(second << 20);
      spending.calls = probing ? std::min(calls_a_second, budget.calls_left()) : 0;
      probes += spending.probes = call_cost * static_cast<std::int64_t>(spending.calls);
      budget.account(spending);
      if (probing && spending.calls < calls_a_second) budget.close_window();
      probing = spending.calls == calls_a_second || budget.may_open_window();
    }
    EXPECT_LE(to_seconds(probes), kShare * kSeconds) << trial;
    EXPECT_GE(to_seconds(probes), kShare * kSeconds / 5) << trial;
  }
}

TEST(Budget, AGrowingProcessGetsAWindowAsSoonAsItIsPaidFor) {
  EXPECT_NEAR(seconds_until_window(budget_after_a_window(), busy_second(), 1 << 20), 8, 1);
}

TEST(Budget, ALevelProcessGetsAWindowAMinute) {
  EXPECT_EQ(seconds_until_window(budget_after_a_window(), busy_second(), 0), 60);
}

TEST(Budget, AnIdleProcessEarnsATenthAsFast) {
  EXPECT_NEAR(seconds_until_window(budget_after_a_window(), {.wall = 1s}, 1 << 20), 80, 1);
}

TEST(Budget, CostlyPagesAreSampledMoreCoarselyUntilTheyCalmDown) {
  Budget budget(kShare);
  Spending faulting = busy_second();
  faulting.probes = faulting.pages = 60ms;
  budget.account(faulting);
  EXPECT_EQ(budget.page_shift(), LB_FINEST_PAGE_SHIFT + 4U);
  for (int second = 0; second < 4; ++second) budget.account(busy_second());
  EXPECT_EQ(budget.page_shift(), LB_FINEST_PAGE_SHIFT + 0U);
}

TEST(WindowPolicy, ClosesOpensWhenPaidForAndBecomesContinuousIfTheWindowLasts) {
  using Action = WindowPolicy::Action;
  WindowPolicy policy(kShare, 0s);
  EXPECT_EQ(policy.account(busy_second(), 20s, true), Action::kNone);
  EXPECT_EQ(policy.mode(), Mode::kContinuous);

  policy.close();
  EXPECT_EQ(policy.probing_since(), std::nullopt);
  const Spending long_and_growing{.wall = 10s, .cpu = 10s, .rss_bytes = 1 << 30};
  EXPECT_EQ(policy.account(long_and_growing, 30s, false), Action::kNone);
  EXPECT_EQ(policy.account(long_and_growing, 40s, true), Action::kOpenWindow);
  EXPECT_EQ(policy.account(busy_second(), 50s, true), Action::kNone);
  EXPECT_EQ(policy.mode(), Mode::kWindows);

  EXPECT_EQ(policy.account(busy_second(), 51s, true), Action::kBecomeContinuous);
  EXPECT_EQ(policy.mode(), Mode::kContinuous);
  EXPECT_EQ(policy.probing_since(), 40s);
}

}  // namespace
}  // namespace livebytes
