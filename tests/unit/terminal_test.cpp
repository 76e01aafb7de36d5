// The terminal report.
#include "exporters/terminal/full_report.h"

#include <sstream>

#include "base/text.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

using namespace std::chrono_literals;

std::string report_of_stack(const std::vector<std::string>& functions, const TerminalOptions& options = {}) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 100, 1, frames(functions));
  return render_full_report(snapshot, nullptr, options);
}

TEST(Terminal, ShowsSizesSharesAndChangesByStack) {
  Snapshot now = server_snapshot();
  add_stack(now, 3 << 20, 1500, {frame("Cache::remember(int)", "/src/cache.cpp", 12), frame("main", "main.cpp", 40)})
      .age = 11s;
  add_stack(now, 1 << 20, 1, frames({""})).complete = false;
  add_stack(now, 100, 1, frames({"small"}));
  add_stack(now, 0, 0, frames({"freed"}));
  now.processes[0].calls_per_second = 312'000;
  now.processes[0].slowdown = 0.35;
  Snapshot before = now;
  before.elapsed = 7s;
  before.stacks[0].live_bytes = 1 << 20;
  before.stacks[1].live_bytes = 2 << 20;
  std::swap(before.stacks[0], before.stacks[1]);
  EXPECT_EQ(render_full_report(now, &before, {.top = 2}),
            R"(heap: 4.00 MiB live in 1,502 blocks from 3 stacks, +1.00 MiB in 5s (25% on incomplete stacks)

      LIVE  SHARE      CHANGE    BLOCKS     AGE  ALLOCATED
  3.00 MiB    75%   +2.00 MiB     1,500     11s   6.00 MiB
      Cache::remember  cache.cpp:12
      main             main.cpp:40
  1.00 MiB    25%   -1.00 MiB         1       -   2.00 MiB
      server+0x1234
      [incomplete] its callers could not be read
     100 B  <0.1%  in 1 more stack

server (4242)  RSS 9.00 MiB  running
12s | 312,000 calls/s | slowdown ~35% | exact unless ~ | nothing lost
)");
}

TEST(Terminal, MarksEstimatesAndLosses) {
  Snapshot snapshot = server_snapshot();
  snapshot.sample_bytes = 512 << 10;
  snapshot.lost = {.blocks = 1200, .events = 1};
  snapshot.warnings = {{"the table is full", "enlarge it"}};
  add_stack(snapshot, 2048, 4, {}).estimated = true;
  const std::string report = render_full_report(snapshot, nullptr, {});
  EXPECT_TRUE(contains(report, "heap: ~2.00 KiB live in ~4 blocks"));
  EXPECT_TRUE(contains(report, " ~2.00 KiB   100%        ~4       -  ~4.00 KiB\n      [stack lost]\n"));
  EXPECT_TRUE(contains(report, "sampled every 512 KiB | LOST 1,200 blocks, 1 event\n"));
  EXPECT_TRUE(contains(report, "warning: the table is full\n  remedy: enlarge it\n"));
}

TEST(Terminal, AnEmptyViewSaysSo) {
  EXPECT_TRUE(render_full_report(server_snapshot(), nullptr, {}).starts_with("heap: nothing live\n\nserver (4242)"));
}

TEST(Terminal, OfTheLibraryOnlyTheProgramsCallIsShown) {
  const std::vector<std::string> stack{"operator new(unsigned long)",
                                       "std::_Vector_base<int>::_M_allocate(int)",
                                       "std::vector<int>::push_back(int)",
                                       "main",
                                       "__libc_start_main",
                                       "_start"};
  EXPECT_TRUE(contains(report_of_stack(stack),
                       "200 B\n      std::vector<>::push_back  server\n      main                      server\n\n"));
  EXPECT_EQ(occurrences(report_of_stack(stack, {.all_frames = true}), "  server\n"), 6U);
}

TEST(Terminal, RecursionIsShownOnce) {
  std::vector<std::string> stack(200, "descend");
  for (int i = 0; i < 20; ++i) stack.insert(stack.end(), {"even", "odd"});
  stack.emplace_back("main");
  EXPECT_TRUE(contains(report_of_stack(stack), R"(
      descend (x200)  server
      even            server
      odd             server
      ... the 2 frames above, 20 times in all
      main            server
)"));
}

TEST(Terminal, ALongStackTakesEightLines) {
  std::vector<std::string> stack(30);
  for (std::size_t i = 0; i < stack.size(); ++i) stack[i] = "f" + std::to_string(i);
  EXPECT_TRUE(contains(report_of_stack(stack), "f6  server\n      ... 23 more frames\n"));
  stack.resize(8);
  EXPECT_TRUE(contains(report_of_stack(stack), "f7  server\n\n"));
}

TEST(Terminal, FramesFitTheWidthAndKeepTheirLine) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 1, 1, {frame(std::string(300, 'n'), std::string(300, 'f'), 77)});
  const std::string report = render_full_report(snapshot, nullptr, {.width = 70});
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 70U) << line;
  EXPECT_TRUE(contains(report, "fff:77\n"));
}

TEST(Terminal, SaysHowAProcessEndedAndWhatWasNotSeen) {
  Snapshot snapshot = server_snapshot();
  snapshot.processes[0].seen_from_start = false;
  add_process(snapshot, 2, "a").exit = Exit{.code = 3};
  add_process(snapshot, 3, "b").exit = Exit{.signal = 11};
  add_process(snapshot, 4, "c").exit = Exit{.signal = 9, .oom_killed = true};
  EXPECT_TRUE(contains(render_full_report(snapshot, nullptr, {}), R"(
server (4242)  RSS 9.00 MiB  running; seen since 0s, earlier allocations not seen
a (2)          RSS 9.00 MiB  exited with status 3
b (3)          RSS 9.00 MiB  killed by SIGSEGV
c (4)          RSS 9.00 MiB  killed: out of memory
)"));
}

TEST(Terminal, HundredsOfProcessesTakeAFewLinesAndShareAWarning) {
  Snapshot snapshot = server_snapshot();
  for (int pid = 1; pid <= 300; ++pid) add_process(snapshot, pid, "worker").warnings = {{"no allocator", "link one"}};
  snapshot.processes.back().exit = Exit{.signal = 6};
  const std::string report = render_full_report(snapshot, nullptr, {});
  EXPECT_EQ(occurrences(report, "\n"), 14U);
  EXPECT_TRUE(contains(report, "worker (300)   RSS 9.00 MiB  killed by SIGABRT"));
  EXPECT_TRUE(contains(report, "... and 293 more processes, 293 running"));
  EXPECT_TRUE(contains(report, "warning: worker (1) and 299 others: no allocator"));
}

TEST(Terminal, OnlyColorPutsEscapesInTheReport) {
  Snapshot snapshot = server_snapshot();
  add_process(snapshot, 7, kHostileName).warnings = {{kHostileName, kHostileName}};
  add_stack(snapshot, 1, 1, {frame(kHostileName, kHostileName)});
  std::istringstream lines(render_full_report(snapshot, nullptr, {}));
  for (std::string line; std::getline(lines, line);) EXPECT_EQ(printable(line), line);
  const std::string colored = render_full_report(snapshot, nullptr, {.color = true});
  EXPECT_EQ(occurrences(colored, "\x1b[2J"), 0U);
  EXPECT_TRUE(colored.starts_with("\x1b[1mheap: 1 B live\x1b[0m"));
}

}  // namespace
}  // namespace livebytes::test
