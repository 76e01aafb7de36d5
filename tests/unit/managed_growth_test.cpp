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

}  // namespace
}  // namespace livebytes::test
