// The finders on cores of each version of each allocator, whole and damaged.
#include "tests/fuzz/captured_heaps.h"

#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/targets.h"

namespace livebytes::test {
namespace {

TEST(CapturedHeaps, EachHasTheBlocksThatItsProgramAndItsAllocatorCounted) {
  ASSERT_GE(fuzz::captured_heaps().size(), 8U);
  for (const fuzz::CapturedHeap& heap : fuzz::captured_heaps()) {
    SCOPED_TRACE(heap.name);
    CensusProgress progress;
    const Census census = take_census_of_core(*heap.open().take(), {.most_bytes = 64 << 20}, progress).take();
    ASSERT_TRUE(census.allocator);
    EXPECT_TRUE(heap.name.starts_with(census.allocator->name));
    const double in_use = heap.said.at("in_use");
    EXPECT_NEAR(static_cast<double>(census.allocator->in_use_bytes), in_use, in_use / 100);

    std::map<Reach, double> bytes;
    std::map<Reach, double> blocks;
    for (const Stack& row : census.rows) {
      if (row.view != View::kObjects) continue;
      bytes[reach_of(row).value()] += static_cast<double>(row.live_bytes);
      blocks[reach_of(row).value()] += static_cast<double>(row.live_count);
    }
    EXPECT_NEAR(bytes[Reach::kUnreachable], heap.said.at("lost_bytes"), heap.said.at("lost_bytes") / 100);
    EXPECT_NEAR(blocks[Reach::kUnreachable], heap.said.at("lost_blocks"), 2);
    // Besides, a thread has some, and so has each block that keeps freed ones apart.
    EXPECT_NEAR(blocks[Reach::kReachable], heap.said.at("kept_blocks") + 8, 8);
    EXPECT_EQ(blocks[Reach::kUnknown], 0);
    ASSERT_EQ(census.findings.size(), 1U);
    EXPECT_EQ(census.findings[0].code_name, "SIGABRT");
  }
}

TEST(CapturedHeaps, AnyDamageIsSurvived) {
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    std::vector<std::uint8_t> input(3 + 9 * (random() % 300));
    for (std::uint8_t& byte : input) byte = random();
    ASSERT_NO_THROW(fuzz::heap(input)) << round;
  }
}

}  // namespace
}  // namespace livebytes::test
