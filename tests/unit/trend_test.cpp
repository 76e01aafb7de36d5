// Growth is told from its look-alikes, over generated series and at every moment of each.
#include "verdicts/trend.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

namespace livebytes::test {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr double kLeastTrendGain = 256 << 10;

class Trends : public testing::Test {
 protected:
  double between(double least, double most) { return std::uniform_real_distribution(least, most)(random_); }

  // Each sample is the least of twenty looks at `level` until the next. Its argument counts intervals.
  std::vector<Sample> watched(int count, const std::function<double(double)>& level) {
    std::vector<Sample> samples;
    double time = 0;
    while (std::ssize(samples) < count) {
      Sample& sample = samples.emplace_back(Sample{time, 0, level(time)});
      const double interval = between(1, 1.05);
      for (int look = 0; look < 20; ++look) sample.bytes = std::min(sample.bytes, level(time + between(0, interval)));
      time += interval;
    }
    return samples;
  }

  // The counts of samples, from `least` on, at which there is a verdict.
  static std::vector<std::size_t> alarms(const std::vector<Sample>& samples, std::size_t least = 0) {
    std::vector<std::size_t> counts;
    for (std::size_t count = least; count <= samples.size(); ++count) {
      if (find_growth(Samples(samples).first(count), kLeastTrendGain)) counts.push_back(count);
    }
    return counts;
  }

  std::mt19937 random_{1};
};

TEST_F(Trends, ASteadyLeakIsFoundWithinTwelveIntervalsAtItsRateAndStaysFound) {
  for (int round = 0; round < 100; ++round) {
    const double rate = kMebibyte * std::pow(10, between(-1, 2));
    const double start = between(0, 40);
    const double noise = rate * between(0, 1);
    const auto samples =
        watched(80, [&](double time) { return 5e8 + rate * std::max(0.0, time - start) + between(0, noise); });
    const auto due = static_cast<std::size_t>(start) + 12;
    ASSERT_EQ(alarms(samples, due).size(), samples.size() + 1 - due) << round;
    ASSERT_NEAR(find_growth(samples, kLeastTrendGain).value().per_second, rate, rate / 10);
  }
}

TEST_F(Trends, ALeakWithUnevenLowsHardlyEverDropsOutOnceFound) {
  std::ptrdiff_t due = 0;
  std::ptrdiff_t told = 0;
  for (int round = 0; round < 300; ++round) {
    // As in a training loop, whose heap is trimmed now and then by as much as leaks in three intervals.
    std::vector<Sample> samples(18);
    for (std::size_t index = 0; index < samples.size(); ++index)
      samples[index] = {static_cast<double>(index), 0, 1e8 + 1e6 * static_cast<double>(index) + between(0, 3e6)};
    const std::vector<std::size_t> found = alarms(samples);
    const auto held_twice = std::ranges::adjacent_find(found, [](auto one, auto next) { return next == one + 1; });
    if (held_twice != found.end()) due += static_cast<std::ptrdiff_t>(samples.size() + 1 - *held_twice);
    told += found.end() - held_twice;
  }
  EXPECT_GT(told, due * 98 / 100);
}

TEST_F(Trends, AStallDoesNotEndALeakThatThenGoesOn) {
  // The lows of a PyTorch loop, in KiB.
  std::vector<Sample> samples;
  for (const double low : {119480, 119480, 120120, 120760, 122296, 123000, 124156, 126336, 127360, 128384, 129472,
                           130948, 131976, 133448, 134984, 134920, 136288})
    samples.push_back({static_cast<double>(samples.size()), 0, 1024 * low});
  EXPECT_TRUE(find_growth(samples, kLeastTrendGain));
}

TEST_F(Trends, AnUnevenStartUpIsNoGrowthOnceMemoryHasSettled) {
  // The lows of a program that imports PyTorch, in MiB.
  std::vector<Sample> samples;
  for (const double low : {0.0,   9.6,   9.6,   11.6,  11.9,  12.3,  12.7,  13.1,  13.5,  13.7,  14.0,  15.1,  21.0,
                           26.3,  29.9,  36.2,  40.9,  46.5,  50.9,  53.8,  55.1,  56.1,  57.7,  59.1,  60.4,  61.6,
                           62.9,  64.5,  66.0,  69.2,  75.0,  78.1,  88.3,  92.8,  93.3,  96.5,  102.8, 106.4, 108.8,
                           111.1, 112.7, 114.5, 115.8, 116.2, 116.4, 116.5, 116.5, 116.5, 116.5, 116.6, 116.6, 116.6})
    samples.push_back({0.65 * static_cast<double>(samples.size()), 0, kMebibyte * low});
  const std::vector<std::size_t> found = alarms(samples);
  ASSERT_FALSE(found.empty());
  EXPECT_LE(found.back(), samples.size() - 5);
}

TEST_F(Trends, ALeakOutlastsALongWaitForTheLastSnapshotButACacheThatFilledMeanwhileDoesNot) {
  // The lows of oneDNN's cache of primitives, in KiB.
  std::vector<Sample> samples{{0.8, 0, 1024.0 * 118812}};
  for (const double low : {119584, 120444, 121200, 122200, 124076, 124684, 124908, 125996, 126428, 127188, 128240,
                           129232, 129580, 131068, 132216, 132444})
    samples.push_back({8.6 + 0.64 * static_cast<double>(samples.size()), 0, 1024 * low});
  samples.push_back({29, 0, 1024.0 * 142540});
  EXPECT_TRUE(find_growth(samples, kLeastTrendGain));
  samples.back().bytes = 1024.0 * 136000;
  EXPECT_FALSE(find_growth(samples, kLeastTrendGain));
}

TEST_F(Trends, ALongWaitBeforeALeakBeginsDoesNotLowerItsRate) {
  // The lows of oneDNN's cache of primitives, in KiB. They rise by 1.3 MiB a second.
  std::vector<Sample> samples{{0.55, 0, 1024.0 * 118828}};
  for (const double low : {119564, 119848, 120304, 121704, 121884, 123008, 124144, 124764, 125496, 126620, 127372,
                           127736, 127852, 128040, 128796, 129400})
    samples.push_back({5.14 + 0.5 * static_cast<double>(samples.size()), 0, 1024 * low});
  const std::vector<std::size_t> found = alarms(samples);
  ASSERT_FALSE(found.empty());
  for (const std::size_t count : found) {
    const double rate = find_growth(Samples(samples).first(count), kLeastTrendGain).value().per_second;
    EXPECT_NEAR(rate / kMebibyte, 1.3, 0.5) << count;
  }
}

TEST_F(Trends, ASlowCreepDoesNotLendItsRateToAFastLeakThatFollows) {
  constexpr int kCreeping = 400, kLeaking = 40;
  int told = 0, too_slow = 0;
  for (int round = 0; round < 100; ++round) {
    const double creep = std::pow(10, between(2, 4));
    std::vector<Sample> samples;
    double bytes = 1e7;
    for (int count = 1; count <= kCreeping + kLeaking; ++count) {
      bytes += count <= kCreeping ? creep : kMebibyte * between(0.3, 1.7);
      samples.push_back({static_cast<double>(count), 0, bytes});
      const auto trend = count > kCreeping + 12 ? find_growth(samples, kLeastTrendGain) : std::nullopt;
      told += trend.has_value();
      too_slow += trend && trend->per_second < kMebibyte / 2;
    }
  }
  EXPECT_GT(told, 2700);
  EXPECT_EQ(too_slow, 0);
}

TEST_F(Trends, ALineStillRisesAfterALongWaitForTheLastSnapshotUnlessItStoppedMeanwhile) {
  for (int round = 0; round < 200; ++round) {
    const double per_second = between(1e5, 1e7), wait = between(4, 60);
    std::vector<Sample> samples(10);
    for (int index = 0; index < 10; ++index) samples[index] = {index / 2.0, 0, per_second * index / 2};
    const Sample before = samples.back();
    samples.push_back({before.seconds + wait, 0, before.bytes + per_second * wait});
    ASSERT_NEAR(find_rise(samples).value_or(0), per_second, per_second / 10) << wait;
    samples.back().bytes = before.bytes + per_second * wait / 10;
    ASSERT_FALSE(find_rise(samples)) << wait;
  }
}

TEST_F(Trends, NoiseIsNeverGrowth) {
  for (int round = 0; round < 300; ++round) {
    std::vector<Sample> samples(80);
    for (std::size_t index = 0; index < samples.size(); ++index)
      samples[index] = {static_cast<double>(index), 0, between(1e8, 2e8)};
    // Six numbers are in order once in 720 times, and nothing tells them from a leak.
    ASSERT_EQ(alarms(samples, 8), std::vector<std::size_t>()) << round;
  }
}

TEST_F(Trends, MemoryThatWandersWithTheLoadIsHardlyEverGrowth) {
  std::size_t alarm_count = 0;
  for (int round = 0; round < 200; ++round) {
    std::vector<Sample> samples(100);
    double load = 0;
    for (std::size_t index = 0; index < samples.size(); ++index) {
      load = 0.85 * load + between(-1, 1);
      samples[index] = {static_cast<double>(index), 0, 1e9 + 1e7 * load};
    }
    alarm_count += alarms(samples, 8).size();
  }
  // A long enough run one way is the same as a leak, for as long as it lasts.
  EXPECT_LT(alarm_count, 200U * 100 / 1000);
}

TEST_F(Trends, ASawtoothIsNeverGrowthOnceItHasFallenWhateverItsPeriod) {
  for (int round = 0; round < 300; ++round) {
    const double period = round % 3 == 0 ? between(0.9, 1.1) : between(0.2, 30);
    const auto samples = watched(100, [&](double time) { return 1e8 + 1e8 * std::fmod(time / period, 1); });
    ASSERT_EQ(alarms(samples, std::max<std::size_t>(8, static_cast<std::size_t>(period) + 2)),
              std::vector<std::size_t>())
        << period;
  }
}

TEST_F(Trends, ALeakBeneathASawtoothIsFound) {
  for (int round = 0; round < 100; ++round) {
    const double period = between(0.5, 6);
    const auto samples =
        watched(100, [&](double time) { return 1e8 + 2e7 * std::fmod(time / period, 1) + 1e6 * time; });
    ASSERT_NEAR(find_growth(samples, kLeastTrendGain).value_or(Trend()).per_second, 1e6, 3e5) << period;
  }
}

TEST_F(Trends, ACacheIsNoGrowthThreeIntervalsAfterItHasFilled) {
  for (int round = 0; round < 100; ++round) {
    const double full_at = between(1, 50);
    const double noise = between(0, 1e6);
    const auto samples =
        watched(100, [&](double time) { return 1e8 + 4e6 * std::min(time, full_at) + between(0, noise); });
    ASSERT_EQ(alarms(samples, static_cast<std::size_t>(full_at) + 4), std::vector<std::size_t>()) << full_at;
  }
}

TEST_F(Trends, ACacheOfRandomKeysIsNoGrowthOnceItIsNearlyFull) {
  for (int round = 0; round < 100; ++round) {
    const double pace = between(1, 12);
    const auto samples = watched(100, [&](double time) { return 1e9 * (1 - std::exp(-time / pace)); });
    ASSERT_EQ(alarms(samples, static_cast<std::size_t>(4 * pace) + 6), std::vector<std::size_t>()) << pace;
  }
}

TEST_F(Trends, RegularStepsAreGrowthButOneOrTwoAreNot) {
  for (int round = 0; round < 100; ++round) {
    const double gap = between(4, 15);
    const auto stairs = [&](double most) {
      return watched(80, [=](double time) { return 1e8 + 3e7 * std::min(std::floor(time / gap), most); });
    };
    ASSERT_EQ(alarms(stairs(2), 8), std::vector<std::size_t>()) << gap;
    const auto due = static_cast<std::size_t>(4 * gap) + 3;
    ASSERT_EQ(alarms(stairs(100), due).size(), 81 - due) << gap;
  }
}

TEST_F(Trends, ASpikeAtStartUpDoesNotHideALaterLeak) {
  const auto samples = watched(16, [](double time) { return time > 1 && time < 4 ? 2e9 : 1e8 + 1e6 * time; });
  EXPECT_NEAR(find_growth(samples, kLeastTrendGain).value().per_second, 1e6, 1e5);
}

}  // namespace
}  // namespace livebytes::test
