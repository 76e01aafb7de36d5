// The summary fits one screen and leads with the worst; a running trace tells each thing once.
#include "exporters/terminal/summary.h"

#include <sstream>

#include "base/text.h"
#include "exporters/terminal/progress.h"
#include "made_up_node.h"

namespace livebytes::test {
namespace {

testing::AssertionResult has_in_order(const std::string& text, const std::vector<std::string>& parts) {
  std::size_t at = 0;
  for (const std::string& part : parts) {
    at = text.find(part, at);
    if (at == std::string::npos)
      return testing::AssertionFailure() << "missing or early: " << part << "\nin:\n" << text;
  }
  return testing::AssertionSuccess();
}

TEST(Summaries, FitOneScreenAtAnyWidthAndStayText) {
  std::mt19937_64 random(21);
  for (int round = 0; round < 60; ++round) {
    const std::size_t width = round % 4 == 0 ? 0 : 60 + random() % 140;
    const std::string summary = render_summary(random_node(random), {.width = width});
    std::istringstream lines(summary);
    std::size_t rows = 0;
    for (std::string line; std::getline(lines, line);)
      rows += width == 0 || line.empty() ? 1 : (display_width(line) + width - 1) / width;
    ASSERT_LE(rows, kSummaryLines) << "at " << width << " columns:\n" << summary;
    ASSERT_EQ(summary.find_first_of("\x1b\xff"), std::string::npos);
  }
}

TEST(Summaries, PutTheFastestLeaksOfALargeNodeFirst) {
  Snapshot node{.elapsed = std::chrono::seconds(12), .views = {View::kHeap}};
  for (int index = 1; index <= 37; ++index) {
    add_process(node, 100 + index, fmt::format("service{}", index));
    if (index % 2 == 1) add_leak(node, fmt::format("leak{}", index), 1000.0 * index);
  }
  const std::string summary = render_summary(finished(node), {});
  EXPECT_TRUE(
      has_in_order(summary, {"service37 (137)", "service35 (135)", "more processes, ", "heap: ", "leak37 (", "leak35 (",
                             "growth: service37", "next: ", "growth: service35", "next: ", "lesser findings"}));
  EXPECT_EQ(occurrences(render_summary(finished(node), {.top = 100}), "growth: "), 19U);
}

TEST(Summaries, ShowAPoolsWorkersAsOneRowAndOneFinding) {
  Snapshot pool{.elapsed = std::chrono::seconds(12), .views = {View::kHeap}};
  for (int index = 1; index <= 8; ++index) {
    add_process(pool, 100 + index, "worker");
    add_leak(pool, "remember", 1000.0 * index);
    add_stack(pool, 10, 1, frames({"tiny"}));
  }
  const std::string summary = render_summary(finished(pool), {});
  EXPECT_TRUE(has_in_order(summary, {"8.00 MiB", "8 x worker  remember (leak.cpp:7)  < main", "80 B", "in 1 more line",
                                     "growth: worker (108)", "the like in 7 other processes"}));
  EXPECT_EQ(occurrences(summary, "growth: "), 1U);
}

TEST(Summaries, TellOfAMisuseFirstAndInTheOrderThatItHappened) {
  Snapshot snapshot = server_snapshot();
  add_leak(snapshot, "remember", 1e9);
  const ProcessId id = snapshot.processes[0].id;
  snapshot.findings.push_back(
      {.kind = FindingKind::kFatalSignal, .owner = id, .stacks = {{"at", {frames({"abort"})}}}});
  snapshot.findings.push_back(
      {.kind = FindingKind::kDoubleFree,
       .owner = id,
       .stacks = {{"at", {frames({"again"})}}, {"allocated", {frames({"make"})}}, {"freed", {frames({"once"})}}}});
  EXPECT_TRUE(has_in_order(render_summary(finished(snapshot), {}),
                           {"double_free: ", "make", "once", "again", "fatal_signal: ", "growth: "}));
}

TEST(Summaries, PutANamedLineBeforeWhatItLeavesOver) {
  Snapshot snapshot = server_snapshot();
  add_leak(snapshot, "remainder", 2000).stacks.clear();
  add_leak(snapshot, "remember", 1000);
  EXPECT_TRUE(has_in_order(render_summary(finished(snapshot), {}), {"growth: remember", "growth: remainder"}));
  snapshot.findings[0].bytes_per_second = 9000;
  EXPECT_TRUE(has_in_order(render_summary(finished(snapshot), {}), {"growth: remainder", "growth: remember"}));
}

TEST(Summaries, SplitAHelpersLineByItsCallers) {
  Snapshot snapshot = server_snapshot();
  for (const char* caller : {"parse", "render"})
    add_stack(snapshot, 1 << 20, 1, {frame("grab", "util.c", 3), frame(caller)});
  EXPECT_TRUE(has_in_order(render_summary(finished(snapshot), {}), {"2.00 MiB   100%", "grab (util.c:3)\n", "1.00 MiB",
                                                                    "< parse\n", "1.00 MiB", "< render\n"}));
}

TEST(Summaries, PickTheViewThatHasTheMemoryNearestToTheCode) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 900 << 20, 1, frames({"reserve"})).view = View::kMapped;
  add_stack(snapshot, 100 << 20, 1, frames({"touch"})).view = View::kResident;
  add_stack(snapshot, 2 << 20, 1, frames({"small"}));
  EXPECT_TRUE(
      has_in_order(render_summary(finished(snapshot), {}), {"resident: 100 MiB", "other views: heap 2.00 MiB"}));
  add_stack(snapshot, 80 << 20, 1, frames({"large"}));
  EXPECT_TRUE(contains(render_summary(finished(snapshot), {}), "heap: 82.0 MiB"));
}

TEST(Summaries, PreferTheViewThatExplainsAGainButNotOneThatOnlyTurnsOver) {
  for (const auto& [rss_gain, expected] : {std::pair{4 << 20, "\ntensor: 4.00 MiB"}, {0, "\nobjects: 100 MiB"}}) {
    Snapshot snapshot = server_snapshot();
    snapshot.processes[0].seen_from_start = false;
    add_stack(snapshot, 100 << 20, 1, frames({"Module"})).view = View::kObjects;
    add_stack(snapshot, 4 << 20, 1, frames({"step"})).view = View::kTensor;
    snapshot = finished(snapshot);
    snapshot.processes[0].rss_bytes += rss_gain;
    EXPECT_TRUE(contains(render_summary(snapshot, {}), expected));
  }
}

TEST(Summaries, QuoteWhatATargetNamedInACommand) {
  Snapshot snapshot = server_snapshot();
  add_leak(snapshot, "remember", 1000).stacks["allocated"] = {{frame("f", "$(id)';.c", 3)}};
  EXPECT_TRUE(contains(render_summary(finished(snapshot), {.recordings = {"-a b.db"}}),
                       R"(livebytes report './-a b.db' -p 4242 --view heap --match '$(id)'\'';.c:3' --plain)"));
}

TEST(Summaries, GiveEveryKindOfFindingACommand) {
  for (const FindingKindInfo& kind : kFindingKinds) {
    Snapshot snapshot = server_snapshot();
    Finding& finding = add_leak(snapshot, "remember", 1000);
    finding.kind = kind.value;
    if (!is_verdict(kind.value)) finding.stacks["at"] = {frames({"fail"})};
    EXPECT_TRUE(has_in_order(render_summary(finished(snapshot), {}), {"  next: livebytes ", " -p 4242"})) << kind.name;
    snapshot.processes[0].exit = Exit{.code = 1};
    EXPECT_TRUE(has_in_order(render_summary(finished(snapshot), {}), {"  next: livebytes ", " -- PROGRAM"}))
        << kind.name;
  }
}

TEST(RunningTraces, PrintOneLineAndEachFindingAndWarningOnce) {
  Snapshot snapshot = server_snapshot();
  Progress progress;
  EXPECT_EQ(occurrences(progress.render(snapshot, nullptr, {}), "\n"), 1U);
  add_leak(snapshot, "remember", 1000);
  snapshot.warnings = {{"7 blocks were lost", "sample"}};
  EXPECT_TRUE(has_in_order(progress.render(snapshot, nullptr, {}), {"RSS 9.00 MiB", "growth: remember", "7 blocks"}));
  snapshot.findings[0].message += ", faster";
  snapshot.warnings = {{"1,200 blocks were lost", "sample"}};
  EXPECT_EQ(occurrences(progress.render(snapshot, nullptr, {}), "\n"), 1U);
  add_leak(snapshot, "another", 1000);
  EXPECT_EQ(occurrences(progress.render(snapshot, nullptr, {}), "growth: "), 1U);
}

}  // namespace
}  // namespace livebytes::test
