// Growth is judged on what is charged, and given to a line only on good evidence.
#include <gmock/gmock.h>

#include <random>

#include "analysis/filter.h"
#include "recording/reader.h"
#include "recording/recorder.h"
#include "tests/unit/simulated_trace.h"

namespace livebytes::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::uint64_t kMeg = 1 << 20;

// For each finding, the function that a growth finding names, or else its kind and part.
std::vector<std::string> gist_of(const std::vector<Finding>& findings) {
  std::vector<std::string> gists;
  for (const Finding& finding : findings) {
    const bool names_a_line = finding.kind == FindingKind::kGrowth && finding.basis != Basis::kUnattributed;
    gists.push_back(names_a_line ? finding.message.substr(0, finding.message.find(' '))
                                 : std::string(name_of(finding.kind)) + " " + finding.part);
  }
  return gists;
}

class Verdicts : public testing::Test, protected SimulatedTrace {
 protected:
  void attach_late() { process().seen_from_start = false; }
};

TEST_F(Verdicts, ALeakIsNamedWithItsRateAndShare) {
  const std::size_t row = add_row("remember");
  const auto findings = run(6, [&] { leak(row, 10 * kMeg); });
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(
      findings[0].message,
      "remember (server.cpp:12) keeps growing, by 2.00 MiB a second, in the heap view; that is 100% of the growth "
      "in anonymous memory");
  EXPECT_EQ(findings[0].basis, Basis::kMeasured);
  EXPECT_FALSE(judged().too_short_to_judge);
}

TEST_F(Verdicts, FiveSnapshotsAreSaidToBeTooFew) {
  EXPECT_THAT(run(5, [&] { take(10 * kMeg); }), IsEmpty());
  EXPECT_TRUE(judged().too_short_to_judge);
  EXPECT_TRUE(contains(to_html(judged(), {}), "too short to judge"));
}

TEST_F(Verdicts, ALeakIsFoundAsQuicklyAfterAnIdleHourOrSeveral) {
  const std::size_t row = add_row("remember");
  for (int hour = 0; hour < 3; ++hour) {
    ASSERT_THAT(run(720), IsEmpty());
    ASSERT_THAT(gist_of(run(10, [&] { leak(row, kMeg); })), ElementsAre("remember"));
  }
}

TEST_F(Verdicts, ALeakThroughEverNewStacksIsOneLine) {
  EXPECT_THAT(gist_of(run(12, [&] { leak(add_row("parse"), kMeg); })), ElementsAre("parse"));
}

TEST_F(Verdicts, ALeakSpreadThinlyNamesNoLine) {
  for (int line = 0; line < 50; ++line) add_row("handler" + std::to_string(line));
  const auto findings = run(12, [&] {
    for (std::size_t row = 0; row < 50; ++row) leak(row, kMeg / 10);
  });
  ASSERT_THAT(gist_of(findings), ElementsAre("growth anonymous"));
  EXPECT_TRUE(findings[0].stacks.empty() && contains(findings[0].message, "spread over many lines"));
}

TEST_F(Verdicts, WhatALineLeavesOverIsUnattributed) {
  const std::size_t row = add_row("remember");
  const auto findings = run(12, [&] {
    allocate(row, 4 * kMeg);
    take(10 * kMeg);
  });
  ASSERT_THAT(gist_of(findings), ElementsAre("remember", "growth anonymous"));
  EXPECT_NEAR(findings[0].share.value(), 0.4, 0.01);
  EXPECT_NEAR(findings[1].share.value(), 0.6, 0.01);
}

TEST(VerdictsOnTurnover, ACacheThatReplacesOldBlocksIsNeverNamedAndALeakAlwaysShows) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    SimulatedTrace trace;
    trace.process().seen_from_start = false;
    const std::size_t cache = trace.add_row("cache");
    const std::size_t lost = trace.add_row("lost");
    const std::uint64_t turnover = (kMeg / 8 + random() % kMeg) << random() % 6;
    const std::uint64_t leaked = round % 4 == 0 ? 0 : kMeg + random() % (4 * kMeg);
    for (int interval = 1; interval <= 20; ++interval) {
      trace.allocate(cache, turnover);
      trace.leak(lost, leaked);
      const std::vector<std::string> gists = gist_of(trace.next());
      ASSERT_THAT(gists, testing::Not(testing::Contains("cache"))) << turnover << " " << leaked;
      ASSERT_EQ(gists.empty(), leaked == 0 || interval < 6) << turnover << " " << leaked;
    }
  }
}

TEST_F(Verdicts, TheRateOfALineThatAlsoReplacesOldBlocksLeavesThoseOut) {
  attach_late();
  const std::size_t row = add_row("remember");
  const auto findings = run(12, [&] {
    allocate(row, 6 * kMeg);
    leak(row, 10 * kMeg);
  });
  ASSERT_THAT(gist_of(findings), ElementsAre("remember"));
  EXPECT_TRUE(contains(findings[0].message, "by 2.00 MiB a second")) << findings[0].message;
}

TEST_F(Verdicts, ALateTableIsTrustedWhereNoOlderBlockIsFreed) {
  attach_late();
  process().unknown_frees = 0;
  const std::size_t row = add_row("remember", View::kTensor);
  const auto grow = [&] {
    allocate(row, 3 * kMeg);
    take(10 * kMeg);
  };
  EXPECT_THAT(gist_of(run(12, grow)), ElementsAre("remember", "growth anonymous"));
  EXPECT_THAT(gist_of(run(48,
                          [&] {
                            grow();
                            ++*process().unknown_frees;
                          })),
              ElementsAre("growth anonymous"));
}

TEST_F(Verdicts, OnADeviceBlocksThatReplaceOlderOnesAreNoGrowth) {
  attach_late();
  process().unknown_frees = process().unknown_device_frees = 0;
  const std::size_t row = add_row("replay", View::kDevice);
  for (int interval = 0; interval < 20; ++interval) {
    allocate(row, 20 * kMeg);
    ++*process().unknown_device_frees;
    ASSERT_THAT(next(), IsEmpty());
  }
}

TEST_F(Verdicts, AQueueThatIsWorkedIntoResultsIsNoGrowth) {
  const std::size_t queue = add_row("queue");
  const std::size_t results = add_row("results");
  next();
  leak(queue, 100 * kMeg);
  EXPECT_THAT(run(8,
                  [&] {
                    release(queue, kMeg);
                    allocate(results, kMeg);
                  }),
              IsEmpty());
}

TEST_F(Verdicts, AddressSpaceAloneIsSaidToBeThat) {
  attach_late();
  const std::size_t row = add_row("reserve");
  const auto findings = run(12, [&] {
    allocate(row, kMeg);
    process().writable_bytes += kMeg;
  });
  ASSERT_THAT(gist_of(findings), ElementsAre("reserve"));
  EXPECT_EQ(findings[0].part, "address_space");
}

TEST_F(Verdicts, ALineThatFillsOldSpaceIsInferredAndNoMemoryIsCalledFree) {
  attach_late();
  const std::size_t toucher = add_row("fill", View::kResident);
  const auto findings = run(12, [&] {
    leak(toucher, 10 * kMeg);
    process().writable_bytes -= 10 * kMeg;
  });
  ASSERT_THAT(gist_of(findings), ElementsAre("fill"));
  EXPECT_EQ(findings[0].basis, Basis::kInferred);
}

TEST_F(Verdicts, APythonLineIsNamedForOldSpaceOnlyOnceItHasFilledMoreThanAnArena) {
  attach_late();
  const Frame script{.language = Language::kPython, .function = "serve", .file = "app.py", .line = 23};
  const std::size_t toucher = add_row({frame("PyUnicode_Concat"), std::make_shared<Frame>(script)}, View::kResident);
  const auto fill = [&] {
    leak(toucher, kMeg / 8);
    process().writable_bytes -= kMeg / 8;
  };
  EXPECT_THAT(gist_of(run(12, fill)), ElementsAre("growth anonymous"));
  EXPECT_THAT(gist_of(run(36, fill)), ElementsAre("app.py:23"));
}

TEST_F(Verdicts, ACacheThatTurnsOverAtTheRateOfGrowthElsewhereIsNotNamed) {
  attach_late();
  const std::size_t cache = add_row("cache");
  const std::size_t toucher = add_row("fill", View::kResident);
  const auto findings = run(12, [&] {
    allocate(cache, 10 * kMeg);
    leak(toucher, 10 * kMeg);
    process().writable_bytes -= 10 * kMeg;
  });
  EXPECT_THAT(gist_of(findings), ElementsAre("fill"));
}

TEST_F(Verdicts, AFewNewThreadsDoNotExplainMuchAddressSpace) {
  const std::size_t starter = add_row({frame("pthread_create", "/usr/include/pthread.h"), frame("pool", "pool.c", 3)});
  const std::size_t row = add_row("reserve");
  const auto findings = run(12, [&] {
    allocate(starter, 300);
    allocate(row, 500 * kMeg);
    process().writable_bytes += 508 * kMeg;
  });
  EXPECT_THAT(gist_of(findings), ElementsAre("reserve"));
}

TEST_F(Verdicts, KernelMemoryThatServesTheCacheIsNoGrowth) {
  Cgroup& cgroup = confine(10'000 * kMeg);
  EXPECT_THAT(run(20,
                  [&] {
                    cgroup.parts[ChargePart::kCache] += 40 * kMeg;
                    cgroup.parts[ChargePart::kKernel] += kMeg;
                  }),
              IsEmpty());
}

TEST_F(Verdicts, TheFirstToucherOfACollectedHeapIsNotNamed) {
  const std::size_t toucher = add_row({frame("main.render", "page.go", 3), frame("runtime.goexit")}, View::kResident);
  const auto findings = run(12, [&] {
    leak(toucher, 10 * kMeg);
    process().writable_bytes -= 10 * kMeg;
  });
  ASSERT_THAT(gist_of(findings), ElementsAre("growth anonymous"));
  EXPECT_TRUE(contains(findings[0].message, "memory that Go manages"));
}

TEST_F(Verdicts, OnADeviceTheTensorsLineIsNamedAndNotTheOneThatFoundTheCacheEmpty) {
  const std::size_t tensor = add_row("keep", View::kTensor);
  snapshot().stacks[tensor].labels[kDeviceLabel] = "cuda:0";
  const std::size_t segment = add_row(
      {frame("c10::cuda::CUDACachingAllocator::malloc", "/usr/include/c10.h"), frame("forward")}, View::kDevice);
  EXPECT_THAT(gist_of(run(12, [&] { allocate(segment, 20 * kMeg); })), ElementsAre("growth device"));
  const auto findings = run(12, [&] {
    allocate(segment, 20 * kMeg);
    allocate(tensor, 20 * kMeg);
  });
  EXPECT_THAT(gist_of(findings), ElementsAre("keep"));
}

TEST_F(Verdicts, ADevicesSawtoothThatTheSnapshotsMeetEverLaterIsNoGrowth) {
  const std::size_t row = add_row("step", View::kDevice);
  for (int interval = 0; interval < 40; ++interval) {
    allocate(row, 102 * kMeg);
    release(row, 100 * kMeg);
    ASSERT_THAT(next(), IsEmpty());
  }
}

// The process grows by 1 MiB a second, so a leak leaves 50 KiB in the first half of each window.
std::vector<std::string> gist_in_windows(const std::string& toucher, const std::string& lasting,
                                         std::uint64_t lasting_bytes, std::uint64_t steps_an_interval = 0) {
  SimulatedTrace trace;
  trace.process().mode = Mode::kWindows;
  const std::size_t touching = trace.add_row(toucher, View::kResident);
  const Stack kept{.live_bytes = lasting_bytes,
                   .allocated_bytes = 2 * lasting_bytes,
                   .frames = std::make_shared<Frames>(frames({lasting}))};
  return gist_of(trace.run(12, [&] {
    trace.leak(touching, 5 * kMeg);
    trace.process().steps += steps_an_interval;
    const Duration now = trace.snapshot().elapsed;
    trace.snapshot().windows = {{trace.process().id, now, now + std::chrono::milliseconds(100), {kept}}};
  }));
}

TEST(VerdictsInWindows, ALineIsNamedOnlyIfItsBlocksLastAtTheRateOfTheGrowthAndItTouchesFirst) {
  EXPECT_THAT(gist_in_windows("history", "history", 50 << 10), ElementsAre("history"));
  EXPECT_THAT(gist_in_windows("temporary", "cache", 50 << 10), ElementsAre("growth anonymous"));
  EXPECT_THAT(gist_in_windows("request", "request", kMeg), ElementsAre("growth anonymous"));
  EXPECT_THAT(gist_in_windows("forward", "forward", 50 << 10, 20), ElementsAre("growth anonymous"));
}

TEST_F(Verdicts, ALeakOutlastsAShutdownAndAnyTimeAfterIt) {
  const std::size_t row = add_row("remember");
  run(12, [&] { leak(row, kMeg); });
  process().ending_since = snapshot().elapsed + kInterval / 2;
  EXPECT_THAT(gist_of(run(8)), ElementsAre("remember"));
  process().exit = Exit{.code = 0};
  EXPECT_THAT(gist_of(run(1000)), ElementsAre("remember"));
}

TEST_F(Verdicts, ACacheThatFilledLongBeforeTheEndIsNoLeak) {
  const std::size_t row = add_row("remember");
  run(12, [&] { leak(row, kMeg); });
  run(4);
  process().ending_since = snapshot().elapsed + kInterval / 2;
  process().exit = Exit{.code = 0};
  EXPECT_THAT(next(), IsEmpty());
}

TEST_F(Verdicts, EveryFindingHasTheCgroupsTimeToItsLimit) {
  Cgroup& cgroup = confine(1000 * kMeg);
  const std::size_t row = add_row("remember");
  const auto findings = run(10, [&] {
    leak(row, 10 * kMeg);
    cgroup.parts[ChargePart::kShared] += 30 * kMeg;
    cgroup.parts[ChargePart::kCache] += 20 * kMeg;
  });
  ASSERT_THAT(gist_of(findings), ElementsAre("remember", "cgroup_growth shared", "cgroup_growth anonymous"));
  // 500 MiB are left, at 8 MiB a second. The page cache will make way.
  for (const Finding& finding : findings) EXPECT_NEAR(to_seconds(finding.time_to_limit.value()), 62.5, 0.1);
  EXPECT_TRUE(contains(findings[2].message, "100% of that is in server (4242)"));
}

TEST_F(Verdicts, TheTracersOwnCgroupIsJudgedOnlyNearItsLimit) {
  Cgroup& cgroup = confine(100'000 * kMeg);
  cgroup.holds_tracer = true;
  const auto neighbours_grow = [&] { cgroup.parts[ChargePart::kShared] += 10 * kMeg; };
  EXPECT_THAT(run(10, neighbours_grow), IsEmpty());
  cgroup.limit_bytes = 1000 * kMeg;
  EXPECT_THAT(gist_of(run(1, neighbours_grow)), ElementsAre("cgroup_growth shared"));
}

TEST_F(Verdicts, AnOomKillNamesWhatWasLargestAndWhatGrew) {
  confine(500 * kMeg);
  leak(add_row("load_model"), 300 * kMeg);
  const std::size_t row = add_row("remember");
  run(10, [&] { leak(row, 10 * kMeg); });
  process().exit = Exit{.signal = 9, .oom_killed = true};
  snapshot().findings = {
      {.kind = FindingKind::kOomKill, .owner = process().id, .message = "killed", .bytes = 500 * kMeg}};
  EXPECT_EQ(run(200).at(0).message,
            "killed. Largest: load_model (server.cpp:12), with 300 MiB in this process. Growing: remember "
            "(server.cpp:12), by "
            "2.00 MiB a second");
}

class Retention : public Verdicts {
 protected:
  void use_and_free() {
    allocate(batch_, 80 * kMeg);
    release(batch_, 80 * kMeg);
  }
  void SetUp() override { allocate(add_row("batch", View::kResident), 100 * kMeg); }

  std::size_t batch_ = add_row("batch");
};

TEST_F(Retention, FreedMemoryThatStaysUnusedIsRetention) {
  use_and_free();
  EXPECT_THAT(gist_of(run(8)), ElementsAre("retention anonymous"));
}

TEST_F(Retention, MemoryThatBatchesUseAgainIsNot) {
  for (const int idle : {0, 3, 5, 9}) {
    use_and_free();
    for (int interval = 0; interval <= idle; ++interval) ASSERT_THAT(next(), IsEmpty());
  }
}

TEST_F(Retention, NothingIsCalledFreeUnlessTheHeapWasSeenFromItsStart) {
  attach_late();
  use_and_free();
  EXPECT_THAT(run(8), IsEmpty());
  EXPECT_EQ(judged().processes[0].account[AccountPart::kHeldByAllocator], 0U);
}

TEST_F(Retention, NorAreGlobals) {
  process().static_bytes = 95 * kMeg;
  use_and_free();
  EXPECT_THAT(run(8), IsEmpty());
}

TEST_F(Verdicts, ARecordingGivesTheSameVerdictsAndASuppressedLeakUncoversASmallerOne) {
  const ScratchFolder folder;
  const std::string path = folder.path + "/run.db";
  const auto recorder = Recorder::create(path, {}).take();
  confine(100'000 * kMeg);
  const std::size_t known = add_row("known");
  const std::size_t small = add_row("small");
  for (int interval = 0; interval < 200; ++interval) {
    leak(known, interval < 188 ? 0 : 50 * kMeg);
    leak(small, interval < 188 ? 0 : kMeg);
    next();
    ASSERT_TRUE(recorder->add(judged()));
  }
  Snapshot read = read_recording(path, {}).take();
  apply_filter({}, read);
  EXPECT_EQ(to_json(read), to_json(judged()));
  EXPECT_EQ(draw_verdicts(*read.history, read).at(0).message, judged().findings.at(0).message);
  apply_filter({.suppressions = {"known"}}, read);
  EXPECT_THAT(gist_of(read.findings), ElementsAre("small"));
}

}  // namespace
}  // namespace livebytes::test
