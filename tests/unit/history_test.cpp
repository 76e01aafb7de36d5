// The history stays small and exact, and verdicts follow from it.
#include "model/history.h"

#include <random>

#include "analysis/verdicts.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

using std::chrono::seconds;

TEST(History, EveryPointThatThinningKeepsIsExact) {
  std::mt19937_64 random(1);
  Snapshot snapshot = server_snapshot();
  for (int stack = 0; stack < 5; ++stack) add_stack(snapshot, 0, 0, frames({"main"}));
  History history;
  std::map<Duration, std::vector<Stack>> truth;
  for (int second = 0; second < 1000; ++second) {
    snapshot.elapsed = seconds(second);
    snapshot.stacks[random() % 5].live_bytes = random() % 3 * 100;
    history.add(snapshot);
    truth[snapshot.elapsed] = snapshot.stacks;
    ASSERT_LE(history.points().size(), History::kMostPoints);
    ASSERT_EQ(history.points().back().time, snapshot.elapsed);
  }
  ASSERT_GE(history.points().size(), History::kMostPoints / 2);
  EXPECT_EQ(history.points().front().time, seconds(0));
  for (std::size_t point = 0; point < history.points().size(); ++point) {
    const Duration time = history.points()[point].time;
    for (const Stack& stack : truth.at(time))
      ASSERT_EQ(history.series().at(stack.id).bytes_at(point), stack.live_bytes);
    ASSERT_LE(time - history.points()[std::max<std::size_t>(point, 1) - 1].time, seconds(16));
  }
}

TEST(History, ForgettingThePastKeepsWhatWasHeldSince) {
  Snapshot snapshot = server_snapshot();
  const StackId id = add_stack(snapshot, 700, 1, frames({"main"})).id;
  History history;
  for (int second = 0; second < 10; ++second) {
    snapshot.elapsed = seconds(second);
    history.add(snapshot);
  }
  history.forget_before(seconds(6));
  EXPECT_EQ(history.points().size(), 4U);
  EXPECT_EQ(history.series().at(id).bytes_at(0), 700U);
}

TEST(History, AProcessThatIsGoneTakesItsSeriesAndWindows) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 700, 1, frames({"main"}));
  History history;
  for (int second = 0; second < 40; ++second) {
    snapshot.windows = {{snapshot.processes[0].id, seconds(second / 2)}};
    history.add(snapshot);
  }
  EXPECT_EQ(history.windows().begin()->second.size(), 8U);
  EXPECT_EQ(history.windows().begin()->second.front().start, seconds(12));
  history.add({});
  EXPECT_TRUE(history.series().empty());
  EXPECT_TRUE(history.windows().empty());
}

// The findings after twelve seconds in which one line held `mebibytes(second)`.
std::vector<Finding> verdicts_on(int (*mebibytes)(int)) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 0, 1, {frame("remember", "cache.cpp", 12)});
  History history;
  for (int second = 0; second < 12; ++second) {
    snapshot.elapsed = seconds(second);
    snapshot.stacks[0].live_bytes = std::uint64_t{1 << 20} * mebibytes(second);
    history.add(snapshot);
  }
  judge(history, snapshot);
  return snapshot.findings;
}

TEST(Verdicts, ALeakIsGrowthAtItsRate) {
  const std::vector<Finding> findings = verdicts_on([](int second) { return 2 * second; });
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].message, "remember (cache.cpp:12) keeps growing, by 2.00 MiB a second, in the heap view");
}

TEST(Verdicts, ASawtoothAndAFullCacheAreNot) {
  EXPECT_TRUE(verdicts_on([](int second) { return second % 4 * 8; }).empty());
  EXPECT_TRUE(verdicts_on([](int second) { return std::min(second, 6); }).empty());
}

TEST(Verdicts, InWindowsTheLineWhoseBlocksOutlastThemIsBlamed) {
  Snapshot snapshot = server_snapshot();
  Process& process = snapshot.processes[0];
  process.mode = Mode::kWindows;
  const Stack kept = add_stack(snapshot, 100, 1, {frame("remember", "cache.cpp", 12)});
  const Stack lucky = add_stack(snapshot, 9000, 1, {frame("respond", "main.cpp", 3)});
  snapshot.stacks.clear();
  History history;
  for (int second = 0; second < 12; ++second) {
    snapshot.elapsed = seconds(second);
    process.anonymous_bytes = std::uint64_t{1 << 20} * second;
    snapshot.windows = {{process.id, snapshot.elapsed, snapshot.elapsed, {kept}}};
    if (second == 10) snapshot.windows[0].stacks.push_back(lucky);
    history.add(snapshot);
  }
  judge(history, snapshot);
  ASSERT_EQ(snapshot.findings.size(), 1U);
  EXPECT_TRUE(contains(snapshot.findings[0].message, "remember (cache.cpp:12) is the likely cause"));
  EXPECT_TRUE(contains(snapshot.findings[0].message, "outlasted 8 of the last 8 windows"));
}

}  // namespace
}  // namespace livebytes::test
