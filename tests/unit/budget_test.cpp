// The budget holds a simulated process to its share, and spends it where the process grows.
#include "sources/bpf/follow/budget.h"

#include <gtest/gtest.h>

#include <cmath>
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

// A server that starts children in turn, and hands each one's remains to its policy as the tracer does.
class SimulatedServer {
 public:
  struct Child {
    Duration cpu;
    int waits_for_each_busy;
    Duration between_calls;
  };

  void serve(const Child& kind) {
    WindowPolicy child = policy_.for_child(now_, false);
    // A child that is not paid for runs on the parent's breakpoints while they come off.
    const bool strays = policy_.probing_since().has_value();
    if (strays && !child.probing_since()) policy_.close();
    if (child.probing_since()) ++probed_children;
    for (Duration left = kind.cpu; left > Duration(); left -= kReading) {
      const Duration unseen = strays && left == kind.cpu ? std::min(kTakingProbesOff, cost_of(kind, left)) : Duration();
      run(child, kind, std::min(left, kReading), unseen);
    }
    policy_.inherit_from(child);
    if (policy_.probing_since() && policy_.budget().is_spent()) policy_.close();
    // The server grows, so it wants every window that it can get.
    policy_.account({.rss_bytes = ++requests_ << 20}, now_, true);
  }

  Duration own{};
  Duration added{};
  int probed_children = 0;

 private:
  static constexpr Duration kReading = 500ms;
  static constexpr Duration kCall = 3us;

  static Duration cost_of(const Child& kind, Duration cpu) { return kCall * (cpu / kind.between_calls); }

  void run(WindowPolicy& child, const Child& kind, Duration cpu, Duration unseen) {
    Duration probes = child.probing_since() ? cost_of(kind, cpu) : Duration();
    if (const Duration credit = kCall * static_cast<std::int64_t>(child.budget().calls_left()); probes > credit) {
      probes = std::min(probes, credit + kTakingProbesOff / (1 + kind.waits_for_each_busy));
      child.close();
    }
    const Duration wall = (cpu + probes) * (1 + kind.waits_for_each_busy);
    now_ += wall;
    own += cpu;
    added += probes + unseen;
    child.account({.wall = wall,
                   .cpu = cpu + probes,
                   .probes = probes,
                   .unseen = unseen,
                   .calls = static_cast<std::uint64_t>(probes / kCall)},
                  now_, true);
  }

  WindowPolicy policy_{kShare, 0s};
  Duration now_{};
  std::uint64_t requests_ = 0;
};

TEST(Budget, ATreeNeverTakesMoreThanTheShareBeyondItsFirstSpan) {
  std::mt19937_64 random(2);
  const auto between = [&](Duration least, double most_times) {
    const double times = std::pow(most_times, std::uniform_real_distribution<>()(random));
    return std::chrono::duration_cast<Duration>(least * times);
  };
  for (int trial = 0; trial < 100; ++trial) {
    const SimulatedServer::Child usual{between(2ms, 1e4), static_cast<int>(random() % 10), between(20ns, 1e5)};
    SimulatedServer server;
    while (server.own < 60s) {
      SimulatedServer::Child child = usual;
      child.cpu = between(usual.cpu / 2, 4);
      server.serve(child);
      ASSERT_LE(to_seconds(server.added), kShare * to_seconds(server.own + kSlowdownSpan)) << trial;
    }
    EXPECT_GT(server.probed_children, 0) << trial;
  }
}

TEST(Budget, ForkingMakesNoCredit) {
  Budget parent(kShare);
  const std::uint64_t before = parent.calls_left();
  std::uint64_t given = 0;
  int funded = 0;
  for (int child = 0; child < 1000; ++child) {
    funded += parent.can_fund_child() ? 1 : 0;
    given += parent.for_child(parent.can_fund_child()).calls_left();
  }
  EXPECT_EQ(funded, 4);
  EXPECT_LT(given + parent.calls_left(), before);
}

TEST(Budget, AChildLeavesItsParentItsDebtOrWhatItEarnedByWorking) {
  const auto left_after = [](const Spending& life) {
    Budget parent(kShare);
    Budget child = parent.for_child(false);
    child.account(life);
    parent.inherit_from(child);
    return static_cast<double>(parent.calls_left()) * 3e-3;
  };
  EXPECT_NEAR(left_after(busy_second()), 32 + 8, 0.1);
  EXPECT_NEAR(left_after({.wall = 10s}), 32, 0.1);
  EXPECT_NEAR(left_after({.wall = 20ms, .cpu = 20ms, .unseen = 20ms}), 32 - 20, 0.2);
}

TEST(Budget, AChildWithNoCreditGetsAWindowOnceItCanPayForClosingIt) {
  Budget parent(kShare);
  EXPECT_NEAR(seconds_until_window(parent.for_child(false), {.wall = 1s}, 0), 5, 1);
  EXPECT_EQ(seconds_until_window(parent.for_child(false), busy_second(), 0), 7);
}

TEST(Budget, ShortChildrenWhosePagesCostTooMuchMakeTheNextOnesCoarser) {
  Budget parent(kShare);
  for (int count = 0; count < 10; ++count) {
    Budget child = parent.for_child(false);
    child.account({.wall = 50ms, .cpu = 50ms, .probes = 3ms, .pages = {600, 3ms}});
    parent.inherit_from(child);
  }
  parent.account({.wall = 500ms});
  EXPECT_EQ(parent.for_child(false).page_shift(), LB_FINEST_PAGE_SHIFT + 4U);
}

double slowdown_after(Slowdown& slowdown, const Spending& spending) {
  slowdown.add(spending.running_time(), spending.probes);
  return slowdown.ratio();
}

TEST(Slowdown, IsOfRunningTimeAndALastShortReadingDoesNotMoveIt) {
  Slowdown steady;
  EXPECT_NEAR(slowdown_after(steady, {.wall = 2200ms, .cpu = 2200ms, .probes = 1200ms}), 1.2, 1e-9);
  EXPECT_NEAR(slowdown_after(steady, {.wall = 1ms, .probes = 1ms}), 1.2, 0.01);

  Slowdown waiting;
  EXPECT_NEAR(slowdown_after(waiting, {.wall = 1001ms, .cpu = 5ms, .probes = 1ms}), 0.01, 1e-9);
  Slowdown swamped;
  EXPECT_NEAR(slowdown_after(swamped, {.wall = 750ms, .cpu = 750ms, .probes = 740ms}), 74, 1e-9);
}

TEST(Slowdown, ForgetsWhatIsOlderThanItsSpan) {
  Slowdown slowdown;
  slowdown.add(1s, 1s);
  for (int second = 0; second < 7; ++second) EXPECT_GT(slowdown_after(slowdown, busy_second()), 0);
  EXPECT_EQ(slowdown_after(slowdown, busy_second()), 0);
}

TEST(Slowdown, StaysWithinTheShareThroughTheWindowsOfALightProcess) {
  WindowPolicy policy(kShare, 0s);
  Slowdown slowdown;
  slowdown.add(kLentRunningTime, {});
  double highest = 0;
  for (std::uint64_t second = 1; second < 600; ++second) {
    const std::uint64_t calls =
        policy.probing_since() ? std::min<std::uint64_t>(9000, policy.budget().calls_left()) : 0;
    if (policy.probing_since() && calls < 9000) policy.close();
    const Duration probes = 3us * static_cast<std::int64_t>(calls);
    const Spending spending{
        .wall = 1s, .cpu = 10ms + probes, .probes = probes, .calls = calls, .rss_bytes = second << 20};
    policy.account(spending, std::chrono::seconds(second), true);
    highest = std::max(highest, slowdown_after(slowdown, spending));
  }
  EXPECT_LE(highest, kShare);
  EXPECT_GE(highest, kShare / 4);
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
  faulting.probes = 60ms;
  faulting.pages = {12'000, 60ms};
  budget.account(faulting);
  EXPECT_EQ(budget.page_shift(), LB_FINEST_PAGE_SHIFT + 4U);
  for (int second = 0; second < 4; ++second) budget.account(busy_second());
  EXPECT_EQ(budget.page_shift(), LB_FINEST_PAGE_SHIFT + 0U);
}

TEST(Budget, CostlyMappingsAreThinnedAndPagesAreNot) {
  Budget budget(kShare);
  budget.account({.wall = 1s, .probes = 3100us, .pages = {20, 100us}, .mappings = {500, 3ms}});
  EXPECT_EQ(budget.mapping_shift(), 3U);
  EXPECT_EQ(budget.page_shift(), LB_FINEST_PAGE_SHIFT + 0U);
}

TEST(Budget, OneInterruptedSampleIsNoBurst) {
  Budget budget(kShare);
  budget.account({.wall = 100ms, .probes = 50ms, .pages = {1, 50ms}});
  EXPECT_EQ(budget.page_shift(), LB_FINEST_PAGE_SHIFT + 1U);
}

TEST(Budget, SamplesKeepWithinTheShareAndStillTellTheTotal) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 50; ++trial) {
    const double share = 0.002 * static_cast<double>(1 + random() % 10);
    const auto each_tick = static_cast<double>(10 + random() % 500);
    constexpr int kTicks = 1200;
    Budget budget(share);
    Duration probes{};
    Duration running{};
    double estimate = 0;
    for (int tick = 0; tick < kTicks; ++tick) {
      const double weight = std::ldexp(1, static_cast<int>(budget.mapping_shift()));
      const int count = std::poisson_distribution(each_tick / weight)(random);
      const Spending spending{.wall = 100ms, .probes = count * 6us, .mappings = {std::uint64_t(count), count * 6us}};
      budget.account(spending);
      probes += spending.probes;
      running += spending.running_time();
      estimate += count * weight;
    }
    EXPECT_LT(to_seconds(probes), share * to_seconds(running)) << trial;
    EXPECT_NEAR(estimate / (each_tick * kTicks), 1, 0.15) << trial;
  }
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

TEST(WindowPolicy, GivesObjectsWindowsInTurnWithTheHeapAndLeavesAContinuousOneAlone) {
  using enum WindowPolicy::Action;
  WindowPolicy policy(kShare, 0s);
  const Spending seeking{.wall = 10s, .cpu = 10s, .sought_sizes = 1, .seeks_objects = true};
  for (const Duration now : {10s, 20s}) EXPECT_EQ(policy.account(seeking, now, true), kOpenObjectWindow);
  EXPECT_EQ(policy.mode(), Mode::kContinuous);
  for (int turn = 0; turn < 3; ++turn) {
    policy.close();
    EXPECT_EQ(policy.account(seeking, 30s, true), kOpenObjectWindow);
    EXPECT_EQ(policy.account(seeking, 30s, true), kOpenWindow);
  }
}

}  // namespace
}  // namespace livebytes
