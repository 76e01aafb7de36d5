// The history stays small and exact.
#include "model/history.h"

#include <random>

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

TEST(History, TheLastSnapshotsAreAllKeptAndNoLowIsLost) {
  Snapshot snapshot = server_snapshot();
  History history;
  for (int second = 0; second < 1000; ++second) {
    snapshot.elapsed = seconds(second);
    snapshot.processes[0].anonymous_bytes = second == 301 ? 7 : 100;
    history.add(snapshot);
  }
  const std::vector<History::Point>& points = history.points();
  EXPECT_EQ(points[points.size() - History::kRecentPoints].time, seconds(1000 - History::kRecentPoints));
  for (std::size_t point = 1; point < points.size(); ++point) {
    const bool covers_the_low = points[point - 1].time < seconds(301) && points[point].time >= seconds(301);
    ASSERT_EQ(points[point].owners[0].lows[Level::kAnonymous], covers_the_low ? 7U : 100U);
  }
}

}  // namespace
}  // namespace livebytes::test
