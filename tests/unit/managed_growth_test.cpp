// Verdicts on heaps that have a collector.
#include <gmock/gmock.h>

#include <random>

#include "tests/unit/simulated_trace.h"

namespace livebytes::test {
namespace {

// A JVM whose eden takes new pages until it has 400 MiB, and is collected at every fourth interval.
class CollectedHeap : public testing::Test {
 protected:
  static constexpr std::uint64_t kMebibyte = 1 << 20;

  CollectedHeap() {
    trace_.process().managed =
        ManagedHeap{Runtime::kJvm, "17", {.retained_bytes = 20 * kMebibyte, .native_bytes = 100 * kMebibyte}};
    toucher_ = trace_.add_row("render", View::kResident);
  }

  ManagedLevels& levels() { return trace_.process().managed.value().levels; }

  void touch(std::uint64_t bytes) {
    levels().resident_bytes += bytes;
    trace_.leak(toucher_, bytes);
  }

  // `at_collection` gives what that leaves. Returns how many intervals had a finding.
  int run(
      int intervals, const std::function<std::uint64_t(std::uint64_t)>& at_collection,
      const std::function<void()>& work = [] {}) {
    int with_findings = 0;
    for (int interval = 0; interval < intervals; ++interval) {
      if (levels().resident_bytes < 400 * kMebibyte) touch(10 * kMebibyte);
      if (++intervals_ % 4 == 0) {
        ++levels().collections;
        levels().retained_bytes = at_collection(levels().retained_bytes);
      }
      work();
      with_findings += trace_.next().empty() ? 0 : 1;
    }
    return with_findings;
  }

  [[nodiscard]] const Finding& only_finding() const {
    EXPECT_EQ(trace_.judged().findings.size(), 1U);
    return trace_.judged().findings.at(0);
  }

  static std::uint64_t level(std::uint64_t bytes) { return bytes; }
  static std::uint64_t rising(std::uint64_t bytes) { return bytes + 8 * kMebibyte; }

  SimulatedTrace trace_;
  std::size_t toucher_;
  int intervals_ = 0;
};

TEST_F(CollectedHeap, FillingItsRoomIsNoGrowthWhateverSurvives) {
  std::mt19937 random(1);
  trace_.confine(4096 * kMebibyte);
  EXPECT_EQ(run(300, [&](std::uint64_t) { return 20 * kMebibyte + random() % (8 * kMebibyte); }), 0);
}

TEST_F(CollectedHeap, FillingRoomThatTheCgroupLacksIsToldOf) {
  trace_.confine(1024 * kMebibyte);
  trace_.process().managed.value().limit_bytes = 2048 * kMebibyte;
  run(20, level);
  EXPECT_EQ(only_finding().kind, FindingKind::kCgroupGrowth);
}

TEST_F(CollectedHeap, ALeakShowsAfterThreeCollectionsAndBlamesNoToucher) {
  run(12, rising);
  EXPECT_EQ(only_finding().part, "managed_heap");
  EXPECT_TRUE(only_finding().stacks.empty());
  EXPECT_THAT(only_finding().message, testing::HasSubstr("some may be garbage"));
  EXPECT_THAT(only_finding().message, testing::HasSubstr("GC.class_histogram"));
  EXPECT_NEAR(only_finding().bytes_per_second.value(), 8.0 * kMebibyte / 20, 1000);
  EXPECT_EQ(run(20, rising), 20);
}

TEST_F(CollectedHeap, InPagesThatItHasOnlyFullCollectionsProveALeak) {
  run(80, level);
  EXPECT_EQ(run(60, rising), 0);
  run(40, [&](std::uint64_t bytes) {
    ++levels().full_collections;
    return rising(bytes);
  });
  EXPECT_THAT(only_finding().message, testing::HasSubstr("in what its collections leave"));
}

TEST_F(CollectedHeap, OldGarbageThatHasBeenCollectedOnceIsNoGrowthAsTheHeapExpands) {
  const auto sawtooth = [&](std::uint64_t bytes) {
    if (bytes < 60 * kMebibyte) return rising(bytes);
    levels().full_collections += 2;
    return 20 * kMebibyte;
  };
  run(24, sawtooth);
  EXPECT_EQ(run(100, sawtooth, [&] { touch(2 * kMebibyte); }), 0);
}

TEST_F(CollectedHeap, ALeakBeneathOldGarbageShowsInWhatFullCollectionsLeave) {
  run(80, level);
  std::uint64_t live = 20 * kMebibyte;
  run(80, [&](std::uint64_t bytes) {
    if (levels().collections % 5 != 0) return bytes + 20 * kMebibyte;
    levels().full_collections += 2;
    return live += 5 * kMebibyte;
  });
  EXPECT_NEAR(only_finding().bytes_per_second.value(), 5.0 * kMebibyte / 100, 1000);
}

TEST_F(CollectedHeap, ClassesThatPileUpAreInMetaspace) {
  run(40, [&](std::uint64_t bytes) {
    levels().side_bytes += kMebibyte;
    return bytes;
  });
  EXPECT_EQ(only_finding().part, "metaspace");
}

TEST_F(CollectedHeap, DeviceMemoryThatGeneratedCodeTakesKeepsItsFinding) {
  const std::size_t row = trace_.add_row({std::make_shared<Frame>(Frame{.address = 0x7f001000})}, View::kDevice);
  run(20, level, [&] { trace_.allocate(row, kMebibyte); });
  EXPECT_EQ(only_finding().part, "device");
}

TEST_F(CollectedHeap, NativeBlocksWhoseStackKeepsChangingStillTellWhatTheyAre) {
  run(20, level, [&] {
    const std::string caller = "stub" + std::to_string(intervals_ / 3);
    trace_.leak(trace_.add_row({frame("Unsafe_AllocateMemory0"), frame(caller)}), kMebibyte);
    levels().native_bytes += kMebibyte;
  });
  EXPECT_EQ(only_finding().cause, "direct_buffers");
  EXPECT_TRUE(only_finding().stacks.empty());
}

TEST_F(CollectedHeap, NativeBlocksWithNoJavaFrameNameNoLineButTheFlags) {
  const auto jvm = std::make_shared<Module>(Module{"libjvm.so", "/opt/jdk/lib/server/libjvm.so"});
  const std::size_t row =
      trace_.add_row({std::make_shared<Frame>(Frame{.function = "Unsafe_AllocateMemory0", .module = jvm}),
                      std::make_shared<Frame>(Frame{.address = 0x7f001000})});
  run(20, level, [&] {
    trace_.leak(row, kMebibyte);
    levels().native_bytes += kMebibyte;
  });
  EXPECT_EQ(only_finding().basis, Basis::kUnattributed);
  EXPECT_EQ(only_finding().cause, "direct_buffers");
  EXPECT_THAT(only_finding().message, testing::HasSubstr("-XX:+PreserveFramePointer"));
}

// A Go program with a full cache that turns over, and a line that begins to leak later and may also make garbage.
class SampledHeap {
 public:
  SampledHeap(unsigned seed, double cache_samples, std::uint64_t garbage_samples)
      : random_(seed), cache_samples_(cache_samples), garbage_samples_(garbage_samples) {
    trace_.process().managed = ManagedHeap{Runtime::kGo, "1.26", {.retained_bytes = 20 << 20}};
    trace_.process().managed.value().sample_bytes = kSample;
    for (int interval = 0; interval < 10; ++interval) next(0);
  }

  // Returns the interval's findings, run together.
  std::string next(double leaked_samples) {
    constexpr double kEvicted = 0.3;
    const auto held = static_cast<int>(trace_.snapshot().stacks[cache_].live_bytes / kSample);
    trace_.release(cache_, kSample * std::binomial_distribution<int>(held, kEvicted)(random_));
    trace_.allocate(cache_, kSample * sampled(kEvicted * cache_samples_));
    trace_.allocate(leak_, kSample * (sampled(leaked_samples) + garbage_samples_));
    trace_.release(leak_, kSample * garbage_samples_);
    ManagedLevels& levels = trace_.process().managed.value().levels;
    ++levels.collections;
    levels.retained_bytes += static_cast<std::uint64_t>(leaked_samples * kSample);
    std::string messages;
    for (const Finding& finding : trace_.next()) messages += finding.message;
    return messages;
  }

 private:
  static constexpr std::uint64_t kSample = 512 << 10;

  std::uint64_t sampled(double mean) { return mean == 0 ? 0 : std::poisson_distribution<int>(mean)(random_); }

  std::mt19937 random_;
  double cache_samples_;
  std::uint64_t garbage_samples_;
  SimulatedTrace trace_;
  std::size_t cache_ = trace_.add_row("render", View::kGo);
  std::size_t leak_ = trace_.add_row("remember", View::kGo);
};

TEST(GoLines, ACacheWhoseSamplesRiseByChanceIsNotNamedAndTheLeakIs) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const bool leak_also_frees = seed % 2 != 0;
    SampledHeap heap(seed, std::array{5, 20, 100}.at(seed % 3), leak_also_frees ? 50 : 0);
    int named = 0;
    for (int interval = 0; interval < 30; ++interval) {
      const std::string messages = heap.next(3);
      ASSERT_THAT(messages, testing::Not(testing::HasSubstr("render"))) << "seed " << seed;
      named += messages.find("remember") == std::string::npos ? 0 : 1;
    }
    EXPECT_GE(named, leak_also_frees ? 3 : 20) << "seed " << seed;
  }
}

}  // namespace
}  // namespace livebytes::test
