// Which processes make up a moment, and which stacks of two moments are the same.
#include "analysis/difference.h"
#include "analysis/timeline.h"
#include "made_up_node.h"

namespace livebytes::test {
namespace {

using std::chrono::milliseconds;

// Each life is its start, its end and its RSS.
std::vector<bool> past_among(const std::vector<std::array<int, 3>>& lives) {
  Snapshot snapshot;
  for (const auto& [start, end, rss] : lives) {
    Process& process = add_process(snapshot, 1, "p");
    process.seen_since = milliseconds(start);
    process.rss_bytes = rss;
    if (end != 0) std::tie(process.exit, process.ended_at) = std::pair(Exit(), milliseconds(end));
  }
  mark_past_processes(snapshot);
  std::vector<bool> past;
  past.reserve(lives.size());
  for (const Process& process : snapshot.processes) past.push_back(process.is_past);
  return past;
}

TEST(PastProcesses, AreThoseThatEndedWhileAnotherWentOn) {
  EXPECT_EQ(past_among({{0, 0, 1}, {0, 9999, 100}}), std::vector({false, true}));
  EXPECT_EQ(past_among({{0, 9000, 1}, {0, 5000, 100}}), std::vector({false, true}));
}

TEST(PastProcesses, AreNotAJobThatEndedJustBeforeItsLauncher) {
  EXPECT_EQ(past_among({{0, 9000, 1}, {10, 8500, 100}, {10, 8600, 100}, {8700, 8800, 2}}),
            std::vector({false, false, false, true}));
}

TEST(PastProcesses, LeaveOnlyProcessesThatRanAtOneTime) {
  std::mt19937_64 random(21);
  for (int round = 0; round < 500; ++round) {
    std::vector<std::array<int, 3>> lives(1 + random() % 8);
    for (auto& [start, end, rss] : lives) {
      start = static_cast<int>(random() % 3000);
      end = start + 1 + static_cast<int>(random() % 1000);
      rss = static_cast<int>(random() % 3);
    }
    const std::vector<bool> past = past_among(lives);
    int last_start = -1, first_end = INT32_MAX;
    for (std::size_t index = 0; index < lives.size(); ++index) {
      if (past[index]) continue;
      last_start = std::max(last_start, lives[index][0]);
      first_end = std::min(first_end, lives[index][1]);
    }
    ASSERT_GE(last_start, 0) << "none is left";
    ASSERT_LE(last_start, first_end);
  }
}

TEST(PastProcesses, LeaveTheTimelineWhenTheyEnd) {
  Snapshot snapshot = server_snapshot();
  const ProcessId worker = add_process(snapshot, 5, "worker").id;
  add_stack(snapshot, 1000, 1, frames({"work"}));
  History history;
  for (int point = 0; point < 4; ++point) {
    snapshot.elapsed += milliseconds(100);
    if (point == 2) snapshot.processes[1].exit = Exit();
    history.add(snapshot);
  }
  snapshot.history = std::make_shared<History>(history);
  mark_past_processes(snapshot);
  EXPECT_EQ(timeline_of(snapshot).tracks.at(worker).views.at(View::kHeap),
            std::vector<std::uint64_t>({1000, 1000, 0, 0}));
}

// One function holds 30,000 bytes at `line`, and `leaked` on the next.
Snapshot run_of(int started, const Frame& code, std::uint32_t line, std::uint64_t leaked) {
  Snapshot snapshot = server_snapshot();
  snapshot.started += std::chrono::hours(started);
  for (const std::uint64_t bytes : {std::uint64_t{30'000}, leaked}) {
    Frame placed = code;
    placed.line = line++;
    add_stack(snapshot, bytes, 1, {std::make_shared<Frame>(placed)});
  }
  return snapshot;
}

std::pair<std::int64_t, std::uint32_t> largest_change(const Snapshot& before, const Snapshot& after) {
  const Difference difference = compare_snapshots(before, after);
  return {difference.changes.at(0).bytes(), difference.changes.at(0).stack.frames->front()->line};
}

TEST(Differences, KeepLinesApartWithinABuildAndNameNoneAcrossBuilds) {
  const Frame native = *frame("work", "a.cpp");
  Frame rebuilt = native;
  rebuilt.module = std::make_shared<Module>(Module{"server", "/opt/server", "ef01"});
  const Frame script{.language = Language::kPython, .function = "work", .file = "a.py"};
  const std::pair<std::int64_t, std::uint32_t> at_its_line{400, 11}, at_no_line{400, 0};
  EXPECT_EQ(largest_change(run_of(0, native, 10, 100), run_of(1, native, 10, 500)), at_its_line);
  EXPECT_EQ(largest_change(run_of(0, script, 10, 100), run_of(1, script, 10, 500)), at_its_line);
  EXPECT_EQ(largest_change(run_of(0, native, 10, 100), run_of(1, rebuilt, 40, 500)), at_no_line);
  EXPECT_EQ(largest_change(run_of(0, script, 10, 100), run_of(1, script, 11, 500)), at_no_line);
}

}  // namespace
}  // namespace livebytes::test
