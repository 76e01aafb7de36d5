// From censuses and windows to the inferred view, its verdicts, and when the next census and window come.
#include <gmock/gmock.h>

#include "inference/grouper.h"
#include "sources/bpf/follow/window_policy.h"
#include "sources/census/census_schedule.h"
#include "sources/census/small_rows.h"
#include "tests/unit/simulated_heap.h"
#include "tests/unit/simulated_trace.h"

namespace livebytes::test {
namespace {

using namespace std::chrono_literals;
using Content = SimulatedHeap::Content;
using Habit = SimulatedHeap::Habit;
using Figures = std::map<std::string, double>;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pair;

constexpr double kLeakRate = 6 * SimulatedHeap::kTicksASecond * SimulatedHeap::kBlockBytes;
constexpr unsigned kSeeds = 3;

Habit requests(Content content = {}) { return {"request", "g_requests", 60, 600, 600, false, content}; }
Habit full_cache(Content content = {}, std::string holder = "g_cache") {
  return {"cache", std::move(holder), 20, 8000, 8000, true, content};
}
Habit steady_leak(Content content = {}, std::string holder = "g_leak") {
  return {"leak", std::move(holder), 6, SIZE_MAX, 500, false, content};
}

Figures by_function(const std::vector<Stack>& rows, auto figure) {
  Figures sums;
  for (const Stack& row : rows) {
    const auto value = static_cast<double>(row.*figure);
    if (value != 0) sums[is_unattributed(row) ? "none" : row.frames->front()->function] += value;
  }
  return sums;
}
Figures rates_in(const std::vector<Stack>& rows) { return by_function(rows, &Stack::bytes_per_second); }
auto just_the_leak() { return ElementsAre(Pair("leak", DoubleNear(kLeakRate, kLeakRate / 20))); }

TEST(Inferences, GiveEachHolderItsOwnStackThoughAddressesAreReusedByAll) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SimulatedHeap heap({requests(), full_cache(), steady_leak(), {"start", "g_config", 0, 700, 700}}, seed);
    const std::vector<Stack> rows = heap.run(4);
    EXPECT_EQ(by_function(rows, &Stack::live_count),
              (Figures{{"cache", 8000}, {"leak", 2900}, {"none", 700}, {"request", 600}}));
    EXPECT_THAT(rates_in(rows), just_the_leak());
    const auto leak = std::ranges::max(rows, {}, &Stack::bytes_per_second);
    EXPECT_EQ(std::pair(leak.evidence->holder, leak.evidence->observed_blocks), std::pair(std::string("g_leak"), 48UL));
    EXPECT_EQ(heap.inference.aim().sizes >> lb_size_class(500) & 1, 1U);
    EXPECT_EQ(heap.inference.aim().sizes >> lb_size_class(100) & 1, 0U);
  }
}

TEST(Inferences, KeepTheTotalAndNameNoInnocentStackWhateverTheBlocksHold) {
  std::mt19937 random(1);
  const auto content = [&] { return static_cast<Content>(random() % 3); };
  int named = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    Habit brief = requests(content());
    brief.most = brief.at_start = 60 * (2 + random() % 10);
    SimulatedHeap heap({brief, full_cache(content(), seed % 3 ? "g_cache" : "g_leak"), steady_leak(content())}, seed);
    for (int period = 0; period < 5; ++period) {
      const std::vector<Stack> rows = heap.run(1);
      std::int64_t difference = 0;
      for (const Stack& row : rows) difference += static_cast<std::int64_t>(row.live_bytes);
      for (const Stack& row : heap.objects) difference -= static_cast<std::int64_t>(row.live_bytes);
      EXPECT_EQ(difference, 0) << seed;
      Figures rates = rates_in(rows);
      named += period == 4 && rates.contains("leak");
      rates.erase("leak");
      EXPECT_THAT(rates, testing::IsEmpty()) << "seed " << seed << ", period " << period;
    }
  }
  EXPECT_GE(named, 15);
}

TEST(Inferences, TellALeakFromACacheWithTheSameHolder) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SimulatedHeap heap({requests(), full_cache({}, "g_all"), steady_leak({}, "g_all")}, seed);
    EXPECT_THAT(rates_in(heap.run(6)), just_the_leak());
  }
}

TEST(Inferences, FindALeakWhoseHolderIsAnotherAtEachCensus) {
  SimulatedHeap heap({requests(), full_cache(), steady_leak({}, SimulatedHeap::kAnyHolder)}, 1);
  const std::vector<Stack> rows = heap.run(7);
  EXPECT_THAT(rates_in(rows), just_the_leak());
  EXPECT_EQ(by_function(rows, &Stack::live_count), (Figures{{"cache", 8000}, {"leak", 4700}, {"request", 600}}));
  EXPECT_EQ(std::ranges::max(rows, {}, &Stack::bytes_per_second).evidence->holder, "");
}

// A hash table's nodes are reached both from its buckets and from its head, in other shares at each census.
TEST(Groups, DoNotGrowByBlocksThatOnlyChangeTheirContainer) {
  constexpr std::uint64_t kNodeBytes = 7 << 20, kStep = 400 << 10;
  const auto row_under = [](const char* container, std::uint64_t bytes) {
    const Frames path{std::make_shared<Frame>(Frame{Language::kType, "Node"}),
                      std::make_shared<Frame>(Frame{Language::kType, container}),
                      std::make_shared<Frame>(Frame{Language::kHolder, "g_cache"})};
    return Stack{.view = View::kObjects,
                 .live_bytes = bytes,
                 .live_count = bytes / 32,
                 .frames = std::make_shared<Frames>(path)};
  };
  for (const bool leaks : {false, true}) {
    Grouper grouper;
    BlockGroups groups;
    for (unsigned census = 1; census <= 12; ++census) {
      std::vector rows{row_under("Buckets", census * kStep),
                       row_under("Head", kNodeBytes - (leaks ? 0 : census * kStep))};
      grouper.regroup(rows, std::chrono::seconds(census), groups);
      EXPECT_NEAR(rows.front().bytes_per_second, leaks && census >= 3 ? kStep : 0, 1) << census;
    }
  }
}

TEST(Groups, KeepAHolderThatGainsUnevenlyThoughTheSumOfItsTypeIsEven) {
  constexpr std::uint64_t kStep = 400 << 10;
  const auto row_under = [](const char* holder, std::uint64_t bytes) {
    const Frames path{std::make_shared<Frame>(Frame{Language::kType, "Node"}),
                      std::make_shared<Frame>(Frame{Language::kHolder, holder})};
    return Stack{.view = View::kObjects,
                 .live_bytes = bytes,
                 .live_count = bytes / 32,
                 .frames = std::make_shared<Frames>(path),
                 .labels = {{kReachLabel, "reachable"}}};
  };
  Grouper grouper;
  BlockGroups groups;
  std::vector<Stack> rows;
  for (unsigned census = 1; census <= 14; ++census) {
    const std::uint64_t lag = census <= 6 && census % 2 ? kStep / 2 : 0;
    rows = {row_under("g_leak", census * kStep - lag), row_under("g_cache", kStep + lag)};
    const std::vector<GroupId> ids = grouper.regroup(rows, std::chrono::seconds(census), groups);
    EXPECT_EQ(holder_in(*groups.at(ids.front()).frames), "g_leak") << census;
    EXPECT_EQ(groups.at(ids.back()).per_second, 0) << census;
  }
  EXPECT_NEAR(rows.front().bytes_per_second, kStep, kStep / 10.0);
}

TEST(Inferences, DoNotBlameTheStackThatFilledAGroupBeforeAnotherBeganToLeakIntoIt) {
  for (const Content content : {Content::kDistinct, Content::kAlike}) {
    SimulatedHeap heap({{"load", "g_all", 60, SIZE_MAX, 0, false, content}, steady_leak(content, "g_all")}, 1);
    heap.habit(1).a_tick = 0;
    heap.run(3);
    heap.habit(0).a_tick = 0;
    heap.run(3);
    heap.habit(1).a_tick = 6;
    Figures rates;
    for (int period = 0; period < 6; ++period) EXPECT_FALSE((rates = rates_in(heap.run(1))).contains("load"));
    EXPECT_EQ(rates.contains("leak"), content == Content::kDistinct);
  }
}

TEST(Inferences, LeaveUnattributedTheOldBlocksOfAGroupThatPointToOtherThings) {
  SimulatedHeap heap({{.function = "load", .holder = "g_all", .at_start = 8000, .shape = 1}, steady_leak({}, "g_all")},
                     1);
  const std::vector<Stack> rows = heap.run(4);
  EXPECT_THAT(by_function(rows, &Stack::live_count),
              ElementsAre(Pair("leak", DoubleNear(2900, 1000)), Pair("none", DoubleNear(8000, 1000))));
  EXPECT_THAT(rates_in(rows), just_the_leak());
}

TEST(Inferences, GiveLostBlocksToTheStackThatLosesThem) {
  SimulatedHeap heap({requests(), steady_leak({}, "")}, 1);
  const std::vector<Stack> rows = heap.run(3);
  for (const Stack& row : rows)
    EXPECT_EQ(row.reach.unreachable_count, row.frames->front()->function == "leak" ? 2300U : 0U);
  EXPECT_EQ(rows.size(), 2U);
}

TEST(Inferences, StopAskingForWindowsOnceALevelHeapIsLabelled) {
  SimulatedHeap heap({requests(), full_cache()}, 1);
  EXPECT_THAT(rates_in(heap.run(4)), testing::IsEmpty());
  EXPECT_EQ(heap.inference.aim().sizes, 0U);
}

TEST(Inferences, WithNoFinderNameSurvivorsOnlyIfTheyExplainTheGrowth) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SimulatedHeap leaking({requests(), full_cache(), steady_leak()}, seed, false);
    EXPECT_THAT(rates_in(leaking.run(6)), just_the_leak());

    SimulatedHeap mostly_elsewhere({requests(), steady_leak()}, seed, false);
    mostly_elsewhere.other_growth_a_tick = 60 * SimulatedHeap::kBlockBytes;
    EXPECT_THAT(rates_in(mostly_elsewhere.run(6)), testing::IsEmpty());

    // Its blocks outlive the trace, and come just as fast as the process grows.
    SimulatedHeap slow_cache({requests(), {"cache", "g_cache", 6, 20'000, 20'000}}, seed, false);
    slow_cache.other_growth_a_tick = 6 * SimulatedHeap::kBlockBytes;
    EXPECT_THAT(rates_in(slow_cache.run(6)), testing::IsEmpty());
  }
}

TEST(ObservedBlocks, AreThinnedFromTheCommonestMakerAndKeepTheirWeight) {
  const auto maker = [](const char* name) { return make_maker(std::make_shared<Frames>(frames({name})), true); };
  const MakerRef common = maker("common");
  const MakerRef rare = maker("rare");
  Observations observations;
  for (std::uint64_t window = 0, address = 0; window < 10; ++window) {
    WindowBirths births;
    for (int block = 0; block < 3000; ++block) births.births.push_back({++address, 8, {}, 1, block ? common : rare});
    observations.add(std::move(births));
  }
  std::map<MakerRef, double> weights;
  for (const Observation& each : observations.all()) weights[each.maker] += each.weight;
  EXPECT_LE(observations.all().size(), 8192U);
  EXPECT_EQ(std::ranges::count(observations.all(), rare, &Observation::maker), 10);
  EXPECT_NEAR(weights[common], 30'000, 3000);
}

TEST(Fingerprints, TellDataFromLinks) {
  std::array<__u64, LB_FINGERPRINT_WORDS> words{0, 42, 0x7f0012345670};
  const lb_fingerprint before = lb_fingerprint_of(words.data());
  words[0] = words[2] = 0x55d012345670;
  const lb_fingerprint relinked = lb_fingerprint_of(words.data());
  ++words[1];
  EXPECT_TRUE(relinked.whole != before.whole && relinked.data == before.data);
  EXPECT_NE(lb_fingerprint_of(words.data()).data, before.data);
}

std::optional<double> pace_of(std::initializer_list<int> mebibytes) {
  Pace pace;
  Duration time{};
  for (const int level : mebibytes) pace.add(time += 10s, static_cast<std::uint64_t>(level) << 20);
  const auto rise = pace.rise();
  return rise ? std::optional(std::round(rise->per_second * 10 / (1 << 20))) : std::nullopt;
}

TEST(Paces, AreOfEvenRisesThatGoOn) {
  EXPECT_EQ(pace_of({10, 20, 30}), 10);
  EXPECT_EQ(pace_of({10, 20, 0, 40, 50}), 10);
  EXPECT_EQ(pace_of({10, 10, 10, 10, 10, 20, 30, 40}), 10);
  EXPECT_EQ(pace_of({10, 20}), std::nullopt);
  EXPECT_EQ(pace_of({10, 10, 50}), std::nullopt);
  EXPECT_EQ(pace_of({10, 20, 30, 40, 40, 40}), std::nullopt);
  EXPECT_EQ(pace_of({30, 10, 40, 10, 20, 30}), std::nullopt);
}

class InferredVerdicts : public testing::Test {
 protected:
  static constexpr double kRate = 400 << 10;

  InferredVerdicts() { trace_.process().mode = Mode::kWindows; }

  void add_growing(const std::string& function, const std::string& holder, double share) {
    const Frames path{std::make_shared<Frame>(Frame{Language::kType, "Session"}),
                      std::make_shared<Frame>(Frame{Language::kHolder, holder})};
    trace_.snapshot().stacks[trace_.add_row(path, View::kObjects)].bytes_per_second = share * kRate;
    if (function.empty()) return;
    Stack& row = trace_.snapshot().stacks[trace_.add_row(function, View::kInferred)];
    row.bytes_per_second = share * kRate;
    row.evidence = std::make_shared<Evidence>(Evidence{"Session", holder, 23});
  }
  std::vector<Finding> judge(double share = 1) {
    return trace_.run(12, [&] { trace_.take(static_cast<std::uint64_t>(5 * share * kRate)); });
  }

  SimulatedTrace trace_;
};

TEST_F(InferredVerdicts, NameTheTypeTheHolderAndTheLine) {
  add_growing("log_in", "g_sessions", 0.75);
  add_growing("trifle", "g_other", 0.05);
  const std::vector<Finding> findings = judge();
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(
      findings[0].message,
      "Session under g_sessions, made at log_in (server.cpp:12), grows by about 300 KiB a second and explains 75% "
      "of the growth in anonymous memory; that rests on 23 observed blocks");
  EXPECT_EQ(std::tuple(findings[0].basis, findings[0].type, findings[0].holder),
            std::tuple(Basis::kInferred, "Session", "g_sessions"));
}

TEST_F(InferredVerdicts, NameTheHolderAloneWhereNoLineIsKnown) {
  add_growing("", "g_sessions", 0.9);
  const std::vector<Finding> findings = judge();
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(std::pair(findings[0].basis, findings[0].holder),
            std::pair(std::optional(Basis::kUnattributed), std::string("g_sessions")));
  EXPECT_TRUE(findings[0].stacks.empty());
}

TEST_F(InferredVerdicts, NeedATotalThatGrowsAboutAsFast) {
  add_growing("log_in", "g_sessions", 1);
  EXPECT_TRUE(judge(0).empty());
  const std::vector<Finding> findings = judge(0.3);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(std::pair(findings[0].basis, findings[0].holder),
            std::pair(std::optional(Basis::kUnattributed), std::string()));
}

TEST_F(InferredVerdicts, GiveTensorsAHolderOnlyIfTheCensusHasTheirBuffers) {
  trace_.process().mode = Mode::kContinuous;
  const std::size_t tensors = trace_.add_row("forward", View::kTensor);
  const std::size_t inferred = trace_.add_row("forward", View::kInferred);
  trace_.snapshot().stacks[inferred].evidence = std::make_shared<Evidence>(Evidence{"data of Tensor", "total", 23});
  const auto holder_with = [&](std::uint64_t bytes_in_census) {
    trace_.snapshot().stacks[inferred].live_bytes = bytes_in_census;
    return trace_.run(12, [&] { trace_.leak(tensors, 1 << 20); }).at(0).holder;
  };
  EXPECT_EQ(holder_with(1 << 20), "");
  EXPECT_EQ(holder_with(20 << 20), "total");
}

TEST(SmallRows, AreFoldedByReachUnlessTheyGrow) {
  std::vector<Stack> rows;
  for (std::uint64_t row = 1; row <= 1000; ++row) {
    rows.push_back({.view = View::kObjects,
                    .live_bytes = row * 100,
                    .bytes_per_second = row == 7 ? 1.0 : 0.0,
                    .labels = {{kReachLabel, row % 2 ? "reachable" : "unreachable"}}});
  }
  fold_small_rows(rows);
  std::map<std::optional<Reach>, std::uint64_t> sums;
  for (const Stack& row : rows) sums[reach_of(row)] += row.live_bytes;
  EXPECT_EQ(rows.size(), 203U);
  EXPECT_THAT(sums, ElementsAre(Pair(Reach::kReachable, 25'000'000), Pair(Reach::kUnreachable, 25'050'000)));
}

TEST(CensusSchedules, HoldTheTracerToItsShareButNeverStop) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    constexpr int kSeconds = 2000;
    const Duration census = 10ms * (3 + random() % 500);
    const Duration rest_a_second = trial % 4 ? Duration(1ms * (random() % 25)) : 200ms;
    CpuAllowance allowance(0.05, {}, {});
    Duration in_censuses{};
    for (int second = 1; second <= kSeconds; ++second) {
      allowance.account(second * 1s, in_censuses + second * rest_a_second);
      if (!allowance.allows_census()) continue;
      in_censuses += census;
      allowance.note_census(census, second * 1s);
    }
    const double share = to_seconds(in_censuses) / kSeconds;
    EXPECT_LE(share, std::max(0.05 - to_seconds(rest_a_second), 0.015)) << trial;
    EXPECT_GE(share, 0.007) << trial;
  }
}

TEST(CensusSchedules, PutFirstWhatGrowsOrNearsItsLimit) {
  const auto urgency = [](const Process& process, CensusNeed need, Duration waited = 70s) {
    need.last = Duration();
    return urgency_of(process, need, {5s, 60s}, waited);
  };
  const Process growing{.rss_bytes = 1 << 20, .anonymous_bytes = 1 << 20};
  const Process near_limit{.memory_limit_bytes = 100, .memory_usage_bytes = 90};
  EXPECT_GT(urgency(growing, {}), urgency(near_limit, {}));
  EXPECT_GT(urgency(near_limit, {}), urgency({}, {}));
  EXPECT_GT(urgency({}, {.awaits_labels = true}), urgency({}, {}));
  EXPECT_GT(urgency({}, {}, 1h), urgency(growing, {}));
  EXPECT_GT(urgency(growing, {}, 5s), 0);
  EXPECT_EQ(urgency(growing, {.rss_bytes = growing.rss_bytes}, 5s), 0) << "only its share of its pages has grown";
  EXPECT_EQ(urgency(growing, {}, 4s) + urgency({}, {}, 59s), 0);
}

TEST(AimedWindows, ComeOftenAndEveryFourthSeesAllSizes) {
  WindowPolicy policy(0.02, {});
  policy.account({.probes = policy.budget().calls_left() * 3us}, {}, true);
  policy.close();
  std::vector<std::uint64_t> passed_over;
  for (Duration now = 2s; now <= 16s; now += 2s) {
    ASSERT_EQ(policy.account({.wall = 2s, .cpu = 2s, .sought_sizes = 6}, now, true), WindowPolicy::Action::kOpenWindow);
    passed_over.push_back(policy.sizes_passed_over());
    policy.account({.probes = policy.budget().calls_left() * 3us}, now, false);
    policy.close();
  }
  EXPECT_THAT(passed_over, ElementsAre(~6UL, ~6UL, ~6UL, 0, ~6UL, ~6UL, ~6UL, 0));
}

TEST(AimedWindows, GiveWayToAWholeOneOnceTheProcessIsQuiet) {
  WindowPolicy policy(0.02, {});
  policy.close();
  const Spending quiet{.wall = 2s, .sought_sizes = 6};
  EXPECT_EQ(policy.account(quiet, 2s, true), WindowPolicy::Action::kOpenWindow);
  EXPECT_EQ(policy.account(quiet, 4s, true), WindowPolicy::Action::kCloseWindow);
  policy.close();
  EXPECT_EQ(policy.account(quiet, 6s, true), WindowPolicy::Action::kOpenWindow);
  EXPECT_EQ(policy.account(quiet, 18s, true), WindowPolicy::Action::kBecomeContinuous);
}

}  // namespace
}  // namespace livebytes::test
