// From the kernel's counters and the follower's updates to tables, with a stand-in for the kernel.
#include "sources/bpf/count/aggregator.h"

#include <random>

#include "base/files.h"
#include "tests/fuzz/targets.h"
#include "tests/unit/fake_kernel.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

using namespace std::chrono_literals;

class Counting : public testing::Test {
 protected:
  static constexpr ProcessId kServer{1};

  Counting() { announce({.id = kServer, .comm = "server"}); }

  void announce(Process process) { updates_.post(ProcessChanged{std::make_unique<Process>(std::move(process))}); }

  void end_server() {
    announce({.id = kServer, .comm = "server", .exit = Exit{.signal = 6}});
    updates_.post(ProcessEnded{kServer, now_});
  }

  static lb_moment moment_at(SiteId site) { return {1, static_cast<std::uint32_t>(site)}; }

  void report(const lb_finding_event& event) {
    updates_.post(EventOf<lb_finding_event>{kServer, std::make_unique<lb_finding_event>(event)});
  }

  // With a follower that keeps up.
  void pass(Duration time) {
    for (const Duration end = now_ + time; now_ < end;) {
      updates_.mark_complete_until(now_ += 1s);
      aggregator_.maintain(now_);
    }
  }

  // Enough stacks that hold nothing for reclaiming to begin.
  void churn(TableId table) {
    for (std::uint32_t count = 0; count < FakeKernel::kStacks / 2; ++count) kernel_.site_for(table, ++last_word_);
  }

  Snapshot collect() {
    std::uint32_t last_cgroup = 0;
    SnapshotBuilder builder({}, nullptr, last_cgroup);
    builder.begin_source(settings_.plan.views);
    aggregator_.collect(builder, now_);
    return builder.take();
  }

  // Live bytes by the address of each row's one frame.
  static std::map<std::uint64_t, std::uint64_t> live_bytes(const std::vector<Stack>& rows) {
    std::map<std::uint64_t, std::uint64_t> bytes;
    for (const Stack& row : rows) {
      if (holds_memory(row)) bytes[row.frames->at(0)->address] += row.live_bytes;
    }
    return bytes;
  }
  using BytesByWord = std::map<std::uint64_t, std::uint64_t>;

  TraceSettings settings_{.plan = {.views = {View::kHeap}}};
  UpdateQueue updates_{1 << 20};
  FakeKernel kernel_{updates_};
  // Ahead of the real clock, which the aggregator also reads.
  Duration now_ = monotonic_now() + 1h;
  Aggregator aggregator_{kernel_, updates_, settings_, now_};
  TableId notes_ = kernel_.open_table(kServer, nullptr);
  TableId heap_ = kernel_.open_table(kServer, slot_of(View::kHeap));
  std::uint64_t last_word_ = 0x1000;
};

TEST_F(Counting, RowsAgreeWithAModelWhileSitesAreReclaimedAndReused) {
  std::mt19937_64 random(1);
  std::map<std::uint64_t, std::pair<std::uint64_t, std::uint64_t>> held;  // word and size, by address
  std::uint64_t allocated = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::uint64_t address = random() % 20;
    if (held.erase(address) != 0) {
      kernel_.free(heap_, address);
    } else {
      const auto [word, size] = held[address] = {1 + random() % 500, 1 + random() % 1000};
      kernel_.allocate(heap_, kernel_.site_for(heap_, word), address, size);
      allocated += size;
    }
    if (random() % 3 == 0) pass(1s);
    BytesByWord expected;
    for (const auto& [at, block] : held) expected[block.first] += block.second;
    const Snapshot snapshot = collect();
    ASSERT_EQ(live_bytes(snapshot.stacks), expected) << round;
    std::uint64_t total = 0;
    for (const Stack& row : snapshot.stacks) total += row.allocated_bytes;
    ASSERT_EQ(total, allocated) << round;
  }
}

TEST_F(Counting, AReusedJitAddressRenamesOnlyAStackThatAllocatesAgain) {
  UniqueFd map = fuzz::file_holding({});
  const int writer = map.get();
  updates_.post(PerfMapFound{kServer, std::move(map)});
  const auto names = [&] {
    std::vector<std::string> functions;
    for (const Stack& row : collect().stacks) functions.push_back(row.frames->front()->function);
    return functions;
  };
  ASSERT_TRUE(write_all(writer, "1000 100 old\n"));
  kernel_.allocate(heap_, kernel_.site_for(heap_, 0x1010), 1, 900);
  kernel_.allocate(heap_, kernel_.site_for(heap_, 0x1020), 2, 100);
  EXPECT_EQ(names(), (std::vector<std::string>{"old", "old"}));
  ASSERT_TRUE(write_all(writer, "1000 100 new\n"));
  kernel_.allocate(heap_, kernel_.site_for(heap_, 0x1020), 3, 100);
  EXPECT_EQ(names(), (std::vector<std::string>{"old", "new"}));
}

TEST_F(Counting, OlderCountsOnlyOldBlocksAndSaysSoIfItCannot) {
  settings_.older = 10s;
  const TableId table = kernel_.open_table(kServer, slot_of(View::kPool));
  kernel_.allocate(table, kernel_.site_for(table, 7), 1, 100, now_ - 30s);
  kernel_.allocate(table, kernel_.site_for(table, 7), 2, 5, now_ - 1s);
  EXPECT_EQ(collect().stacks.at(0).live_bytes, 100U);
  EXPECT_EQ(collect().stacks.at(0).age, 30s);

  kernel_.scans_fail = true;
  EXPECT_EQ(collect().stacks.at(0).live_bytes, 105U);
  EXPECT_EQ(collect().warnings.at(0).message,
            "blocks of every age are counted, despite --older: cannot read the table");
}

TEST_F(Counting, AnEndedProcessKeepsItsRowsAndLeavesNothingInTheKernelEvenIfAScanFailed) {
  kernel_.allocate(heap_, kernel_.site_for(heap_, 7), 1, 100);
  end_server();
  kernel_.scans_fail = true;
  pass(2s);
  kernel_.scans_fail = false;
  pass(60s);
  EXPECT_TRUE(kernel_.blocks.empty());
  EXPECT_EQ(kernel_.free_sites.size(), FakeKernel::kStacks);
  EXPECT_EQ(live_bytes(collect().stacks), (BytesByWord{{7, 100}}));
  EXPECT_TRUE(contains(collect().warnings.at(0).message, "cannot read the table"));
}

TEST_F(Counting, AProcessIsNotForgottenBeforeASnapshotHasShownItsEnd) {
  settings_.keep_ended = 1s;
  report({.finding = LB_FINDING_FATAL_SIGNAL, .code = 6});
  end_server();
  pass(120s);
  EXPECT_EQ(collect().findings.at(0).code_name, "SIGABRT");
  pass(1s);
  EXPECT_TRUE(collect().processes.empty());
}

TEST_F(Counting, ExecDropsTheTablesAndKeepsTheFindings) {
  kernel_.allocate(heap_, kernel_.site_for(heap_, 7), 1, 100);
  report({.finding = LB_FINDING_FAILED_ALLOCATION, .size = 1 << 30, .at = moment_at(kernel_.site_for(notes_, 8))});
  for (const std::uint32_t id : {1, 2}) {
    updates_.post(ProcessDiscarded{ProcessId{id}, now_, ProcessId{id + 1}});
    pass(1s);
    announce({.id = ProcessId{id + 1}, .comm = "next"});
  }
  const Snapshot snapshot = collect();
  ASSERT_EQ(snapshot.processes.size(), 1U);
  EXPECT_TRUE(snapshot.stacks.empty());
  const Finding& finding = snapshot.findings.at(0);
  EXPECT_EQ(finding.owner, Owner(ProcessId{3}));
  EXPECT_TRUE(finding.message.ends_with("of 1.00 GiB failed (in server, before an exec)")) << finding.message;
  EXPECT_EQ(finding.stacks.at("at").frames.at(0)->address, 8U);
}

TEST_F(Counting, AWindowShowsWhatItsFirstHalfKeptAndIsNeverLive) {
  kernel_.allocate(heap_, kernel_.site_for(heap_, 7), 1, 100, now_ - 40ms);
  kernel_.allocate(heap_, kernel_.site_for(heap_, 8), 2, 900, now_ - 10ms);
  updates_.post(WindowClosed{kServer, now_ - 1s, now_});
  announce({.id = kServer, .mode = Mode::kWindows});
  const Snapshot snapshot = collect();
  EXPECT_EQ(live_bytes(snapshot.windows.at(0).stacks), (BytesByWord{{7, 100}}));
  EXPECT_TRUE(snapshot.stacks.empty());
  EXPECT_TRUE(snapshot.processes.at(0).views.empty());
  EXPECT_TRUE(kernel_.blocks.empty());
}

TEST_F(Counting, GrowthAStepIsOverTheLastIntervalWithSteps) {
  collect();
  kernel_.allocate(heap_, kernel_.site_for(heap_, 7), 1, 1000);
  kernel_.steps_taken = 4;
  EXPECT_EQ(collect().stacks.at(0).bytes_per_step, 250);
  EXPECT_EQ(collect().stacks.at(0).bytes_per_step, 250);
}

TEST_F(Counting, StacksThatCheckRemembersOutlastReclaimingAndTheRestOfItsStacksDoNot) {
  const lb_last_block block{100, moment_at(kernel_.site_for(heap_, 7)), moment_at(kernel_.site_for(notes_, 8))};
  kernel_.last_blocks[{heap_, 1}] = block;
  kernel_.dying_at = kernel_.site_for(notes_, 9);
  for (int round = 0; round < 5; ++round) {
    churn(round % 2 == 0 ? notes_ : heap_);
    pass(2s);
  }
  EXPECT_EQ(kernel_.free_sites.size(), FakeKernel::kStacks - 3);

  report({.finding = LB_FINDING_DOUBLE_FREE,
          .at = moment_at(*kernel_.dying_at),
          .allocated = block.allocated,
          .freed = block.freed});
  const Finding finding = collect().findings.at(0);
  for (const auto& [role, word] : {std::pair{"allocated", 7U}, {"freed", 8U}, {"at", 9U}}) {
    EXPECT_EQ(finding.stacks.at(role).frames.at(0)->address, word) << role;
  }
}

TEST_F(Counting, AFindingAtAReusedSiteIsNoRepeat) {
  const SiteId site = kernel_.site_for(notes_, 7);
  report({.finding = LB_FINDING_FAILED_ALLOCATION, .at = moment_at(site)});
  churn(notes_);
  pass(2s);
  ASSERT_EQ(std::erase(kernel_.free_sites, site), 1U);
  kernel_.free_sites.push_front(site);
  for (int repeat = 0; repeat < 2; ++repeat) {
    report({.finding = LB_FINDING_FAILED_ALLOCATION, .at = moment_at(kernel_.site_for(notes_, 8))});
  }
  const std::vector<Finding> findings = collect().findings;
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(std::pair(findings[0].count, findings[1].count), std::pair(1UL, 2UL));
}

TEST_F(Counting, APreemptedProbeStillFindsItsSiteHoweverOftenSweepsCome) {
  const SiteId looked_up = kernel_.site_for(heap_, 7);
  churn(heap_);
  updates_.mark_complete_until(now_);
  for (int sweep = 0; sweep < 10; ++sweep) aggregator_.maintain(now_ + sweep * 1ms);
  // Nor does time count while the follower is too busy to pass events on.
  aggregator_.maintain(now_ += 60s);
  kernel_.allocate(heap_, looked_up, 1, 100);
  pass(2s);
  EXPECT_EQ(live_bytes(collect().stacks), (BytesByWord{{7, 100}}));
  EXPECT_EQ(kernel_.free_sites.size(), FakeKernel::kStacks - 1);
}

TEST_F(Counting, AFloodOfEventsIsBoundedAndCountedButADeathIsKept) {
  constexpr std::uint64_t kEvents = 100'000;
  for (std::uint64_t event = 0; event < kEvents; ++event) updates_.post(lb_mapping_event{});
  report({.finding = LB_FINDING_OOM_KILL});
  const Snapshot snapshot = collect();
  EXPECT_EQ(snapshot.lost.events, kEvents - (1 << 20) / sizeof(Update));
  EXPECT_TRUE(contains(snapshot.warnings.at(0).message, "could not keep up"));
  EXPECT_EQ(snapshot.findings.at(0).kind, FindingKind::kOomKill);
}

TEST_F(Counting, CodeThatAStackStillNeedsIsKeptAndTheRestIsForgotten) {
  constexpr std::uint64_t kObjects = CodeObjects::kAlwaysKept + 1;
  for (std::uint64_t id = 1; id <= kObjects; ++id) {
    updates_.post(CodeFound{kServer, id, std::make_unique<CodeObject>(CodeObject{"f" + std::to_string(id)})});
  }
  kernel_.allocate(heap_, kernel_.site_for(heap_, lb_word(LB_WORD_PYTHON, 5ULL << LB_POSITION_BITS)), 1, 100);
  pass(20s);
  EXPECT_EQ(kernel_.forgotten_code.size(), kObjects - 1);
  EXPECT_EQ(collect().stacks.at(0).frames->at(0)->function, "f5");
}

TEST(CodeObjects, StayFewWhileAServiceCompilesWithoutEnd) {
  constexpr std::uint64_t kEachSecond = 1000;
  CodeObjects code;
  const Duration start = monotonic_now() + 1h;
  code.add(0, {"handler"});
  for (std::uint64_t id = 1; id <= 100 * kEachSecond; ++id) {
    code.add(id, {"compiled"});
    if (id % kEachSecond != 0) continue;
    ASSERT_EQ(code.frame_at(0, 11)->function, "handler");
    const Duration now = start + std::chrono::seconds(id / kEachSecond);
    code.reclaim({now, now}, [](std::uint64_t forgotten) { EXPECT_NE(forgotten, 0U); });
    ASSERT_LE(code.size(), 12 * kEachSecond);
  }
}

}  // namespace
}  // namespace livebytes::test
