// Memory outside the RSS: the names of files, their rows, what outlives a process, and the verdicts on it.
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "process/procfs.h"
#include "process/shared_files.h"
#include "sources/bpf/count/aggregator.h"
#include "sources/bpf/count/file_rows.h"
#include "tests/unit/fake_kernel.h"
#include "tests/unit/simulated_trace.h"

namespace livebytes::test {
namespace {

using testing::HasSubstr;

lb_site_note note_for(std::initializer_list<std::string_view> names, lb_path_end end) {
  lb_site_note note{.kind = LB_NOTE_FILE, .path_end = end, .number = 7};
  for (const std::string_view name : names) name.copy(note.names[note.count++], LB_NAME_BYTES);
  return note;
}

TEST(FileNames, GoThroughTheMountThatShowsThem) {
  const auto mounts = parse_mounts(
      "1 2 0:50 /pods/b /wrong rw - tmpfs shm rw\n"
      "1 2 0:50 /pods/a /dev/my\\040shm rw shared:1 - tmpfs shm rw\n");
  EXPECT_EQ(name_of_file(note_for({"spool", "a", "pods"}, LB_PATH_ROOTED), mounts), "/dev/my shm/spool");
  EXPECT_EQ(name_of_file(note_for({"spool", "ab", "pods"}, LB_PATH_ROOTED), mounts), ".../pods/ab/spool");
  EXPECT_EQ(name_of_file(note_for({"spool", "a", "pods"}, LB_PATH_CUT), mounts), ".../pods/a/spool");
  EXPECT_EQ(name_of_file(note_for({"SYSV0000162e"}, LB_PATH_NONE), mounts), "System V segment 7");
  EXPECT_EQ(name_of_file(note_for({std::string(LB_NAME_BYTES, 'x')}, LB_PATH_NONE), {}).size(), LB_NAME_BYTES);
}

TEST(FileRows, FoldingKeepsEachStacksTotalsAndItsLargeFiles) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    const std::array stacks{std::make_shared<const Frames>(), std::make_shared<const Frames>()};
    std::vector<Stack> rows;
    std::map<const Frames*, std::uint64_t> bytes;
    for (std::uint64_t file = 0, count = random() % 60; file < count; ++file) {
      const Stack& row = rows.emplace_back(Stack{.id = StackId{file},
                                                 .live_bytes = file == 0 ? 1 << 30 : random() % 1000,
                                                 .frames = stacks.at(random() % 2),
                                                 .labels = {{kFileLabel, "/dev/shm/part" + std::to_string(file)}}});
      bytes[row.frames.get()] += row.live_bytes;
    }
    fold_files(rows, 1);
    ASSERT_LE(rows.size(), 20U);
    ASSERT_TRUE(rows.empty() || rows[0].labels.at(kFileLabel) == "/dev/shm/part0");
    std::set<StackId> ids;
    for (const Stack& row : rows) {
      bytes[row.frames.get()] -= row.live_bytes;
      ASSERT_TRUE(ids.insert(row.id).second);
      ASSERT_THAT(row.labels.at(kFileLabel), testing::MatchesRegex("/dev/shm/part([0-9]+|\\*)"));
    }
    for (const auto& [stack, left] : bytes) ASSERT_EQ(left, 0U);
  }
}

TEST(SampledMappings, MustStillBeginAndEndWhereTheyDid) {
  const auto mappings = parse_maps(
      "1000-3000 r--p 0 8:1 5 /data\n3000-4000 ---p 0 0:0 0\n4000-9000 rw-p 0 0:0 0\n9000-a000 r--p 0 8:1 5 /data\n");
  EXPECT_TRUE(still_mapped(mappings, {0x1000, 0x3000}));
  EXPECT_TRUE(still_mapped(mappings, {0x3000, 0x8000})) << "a stack that has merged";
  for (const AddressRange gone : {AddressRange{0x1000, 0x2000}, {0x2000, 0x3000}, {0x9000, 0xb000}, {0x4000, 0x5000}})
    EXPECT_FALSE(still_mapped(mappings, gone));
}

TEST(SampledMappings, AreTakenOffOnceTheirTableHasGoneThoughItWasTheNewest) {
  UpdateQueue updates;
  FakeKernel kernel(updates);
  SiteRegistry registry(kernel);
  registry.open(TableId{1}, {.stackless_site = SiteId{FakeKernel::kStacks + 1}});
  registry.open(TableId{2}, {.stackless_site = SiteId{FakeKernel::kStacks + 2}, .closed_at = Duration()});
  registry.release_closed_tables();
  for (const std::uint32_t table : {1, 2, 3}) kernel.watched.push_back({.key = {0x1000, table}});
  EXPECT_EQ(read_watchlist(registry, kernel)->size(), 1U);
  ASSERT_EQ(kernel.watched.size(), 2U);
  EXPECT_EQ(kernel.watched[1].key.table, 3U) << "its table is yet to be announced";
}

TEST(KernelLists, AreReadAsTheKernelWritesThem) {
  const auto symbols = parse_kallsyms(
      "ffffffffc0a01000 t v9fs_write\t[9p]\nffffffff81000100 T kfree\nffffffff82000000 D jiffies\n0000 T hidden\n");
  ASSERT_EQ(symbols.size(), 2U);
  EXPECT_EQ(symbols[0].name + " " + symbols[0].module + " " + symbols[1].name + " " + symbols[1].module,
            "kfree kernel v9fs_write 9p");
  const std::string_view variables =
      "a0 D base\nb0 D base_end\nc0 d mask\t[kvm]\nd0 D page_mask\n00 D hidden\ne0 B mask\n";
  EXPECT_EQ(address_in_kallsyms(variables, "base"), 0xa0U);
  EXPECT_EQ(address_in_kallsyms(variables, "mask"), 0xe0U);
  EXPECT_EQ(address_in_kallsyms(variables, "hidden") + address_in_kallsyms(variables, "end"), 0U);
  EXPECT_EQ(parse_segments("  key shmid perms size cpid lpid nattch uid gid cuid cgid atime dtime ctime rss swap\n"
                           "   -5     3   600 9000    1    1      0   0   0    0    0     0     0     0 4096 4096\n"),
            (std::map<std::uint64_t, std::uint64_t>{{3, 8192}}));
}

TEST(Leftovers, PassToTheCgroupAndGiveBackTheirSitesOnceFreed) {
  const TraceSettings settings{.plan = {.views = {View::kShared}}};
  UpdateQueue updates;
  FakeKernel kernel(updates);
  const Duration now = monotonic_now();
  Aggregator aggregator(kernel, updates, settings, now);
  std::vector<SiteId> sites;
  for (const ProcessId id : {ProcessId{1}, ProcessId{2}}) {
    updates.post(
        ProcessChanged{std::make_unique<Process>(Process{.id = id, .cgroup_lines = "0::/job", .exit = Exit()})});
    const SiteId site = sites.emplace_back(kernel.site_for(kernel.open_table(id, slot_of(View::kShared)), 0x1000));
    kernel.add_totals(site, {1000, 10 * LB_COUNT_ONE, 300, 3 * LB_COUNT_ONE});
    kernel.gone_at_exit[site] = {200, 2 * LB_COUNT_ONE};
    updates.post(ProcessEnded{id, now});
  }
  const auto left = [&] {
    std::uint32_t last_cgroup = 0;
    SnapshotBuilder builder({}, nullptr, last_cgroup);
    builder.begin_source(settings.plan.views);
    aggregator.collect(builder, now);
    std::vector<std::uint64_t> bytes;
    for (const Leavings& leavings : builder.take_leavings()) {
      for (const Stack& row : leavings.tables.at(0).rows) {
        if (holds_memory(row)) bytes.push_back(row.live_bytes);
      }
    }
    for (const Stack& row : builder.take().stacks) EXPECT_EQ(row.live_bytes, 200U);
    return bytes;
  };
  EXPECT_THAT(left(), testing::ElementsAre(1400));
  kernel.add_totals(sites[0], {0, 0, 700, 7 * LB_COUNT_ONE});
  EXPECT_THAT(left(), testing::ElementsAre(700));
  kernel.add_totals(sites[1], {0, 0, 700, 7 * LB_COUNT_ONE});
  EXPECT_THAT(left(), testing::IsEmpty());
  EXPECT_EQ(kernel.free_sites.size(), FakeKernel::kStacks);
}

class ChargedVerdicts : public testing::Test {
 protected:
  ChargedVerdicts() {
    trace_.process().seen_from_start = false;
    trace_.confine(std::uint64_t{8} << 30);
  }

  std::uint64_t& charged(ChargePart part) { return trace_.snapshot().cgroups[0].parts[part]; }

  SimulatedTrace trace_;
};

TEST_F(ChargedVerdicts, ALineIsNamedOnlyForWhatTheCgroupGains) {
  std::mt19937_64 random(1);
  const std::size_t leak = trace_.add_row("spool", View::kShared);
  const std::size_t turnover = trace_.add_row("rotate", View::kShared);
  const auto work = [&](bool leaks) {
    trace_.allocate(turnover, (4 << 20) + random() % 100'000);
    if (!leaks) return;
    trace_.allocate(leak, 1 << 20);
    charged(ChargePart::kShared) += 1 << 20;
  };
  for (int interval = 0; interval < 60; ++interval) {
    work(interval >= 20);
    const std::vector<Finding> findings = trace_.next();
    ASSERT_TRUE(interval >= 20 || findings.empty());
    for (const Finding& finding : findings) ASSERT_THAT(finding.message, testing::Not(HasSubstr("rotate")));
  }
  EXPECT_EQ(trace_.judged().findings.back().kind, FindingKind::kCgroupGrowth);
}

class UnseenKernelFrees : public ChargedVerdicts {
 protected:
  UnseenKernelFrees() { trace_.snapshot().warnings.push_back({std::string(kKernelFreesMissed) + ", as", ""}); }

  // The messages, once a line has gained 1 MiB an interval, beside what it frees and what the cgroup gains.
  std::string told(std::uint64_t freed, std::uint64_t gained) {
    const auto findings = trace_.run(12, [&] {
      trace_.allocate(row_, (1 << 20) + freed);
      trace_.release(row_, freed);
      charged(ChargePart::kKernel) += gained;
    });
    std::string messages;
    for (const Finding& finding : findings) messages += finding.message + "\n";
    return messages;
  }

  std::size_t row_ = trace_.add_row("connect_all", View::kKernel);
};

TEST_F(UnseenKernelFrees, ALineThatFreesProvesNoGrowth) { EXPECT_EQ(told(1 << 20, 0), ""); }

TEST_F(UnseenKernelFrees, NorDoesItTakeTheBlameForOtherGrowth) {
  EXPECT_THAT(told(1 << 20, 3 << 20),
              testing::AllOf(HasSubstr("keeps growing"), testing::Not(HasSubstr("connect_all"))));
}

TEST_F(UnseenKernelFrees, ItIsNamedIfTheCgroupGainsAsMuch) {
  EXPECT_THAT(told(1 << 20, 1 << 20), HasSubstr("connect_all"));
  EXPECT_EQ(trace_.judged().findings.front().basis, Basis::kInferred);
}

TEST_F(UnseenKernelFrees, ALineThatNeverFreesStillProvesIt) { EXPECT_THAT(told(0, 0), HasSubstr("connect_all")); }

TEST_F(UnseenKernelFrees, SoDoesAnyLineWhereAllFreesAreSeen) {
  trace_.snapshot().warnings.clear();
  EXPECT_THAT(told(1 << 20, 0), HasSubstr("connect_all"));
}

TEST_F(ChargedVerdicts, ALineGrowsNoFasterThanTheCgroupThatItFills) {
  const std::size_t row = trace_.add_row("spool", View::kShared);
  const auto findings = trace_.run(12, [&] {
    trace_.allocate(row, 16 << 20);
    charged(ChargePart::kShared) += 10 << 20;
  });
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_THAT(findings[0].message, HasSubstr("2.00 MiB a second, in the shared view"));
}

TEST_F(ChargedVerdicts, TheCgroupsVerdictAndTheLinesNameEachOther) {
  const std::size_t row = trace_.add_row("spool", View::kShared);
  trace_.snapshot().stacks[row].labels[kFileLabel] = "/dev/shm/\x1b[2J";
  const auto findings = trace_.run(12, [&] {
    trace_.allocate(row, 1 << 20);
    charged(ChargePart::kShared) += 1 << 20;
  });
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_THAT(findings[0].message, HasSubstr("in the shared view, in /dev/shm/\\x1b[2J; that is 100% of the growth"));
  EXPECT_THAT(findings[1].message, HasSubstr("spool (server.cpp:12) makes 100% of it"));
  EXPECT_EQ(findings[0].time_to_limit, findings[1].time_to_limit);
}

TEST_F(ChargedVerdicts, AProcessThatOnlyMapsThePagesGetsNoFindingOnceTheirMakerIsNamed) {
  const std::size_t row = trace_.add_row("worker", View::kShared);
  trace_.snapshot().stacks[row].owner = trace_.snapshot().cgroups[0].id;
  const auto findings = trace_.run(12, [&] {
    trace_.snapshot().stacks[row].live_bytes += 1 << 20;
    trace_.process().shared_bytes += 1 << 20;
    charged(ChargePart::kShared) += 1 << 20;
  });
  ASSERT_EQ(findings.size(), 2U);
  for (const Finding& finding : findings) EXPECT_THAT(finding.message, HasSubstr("worker (server.cpp:12)"));
}

TEST_F(ChargedVerdicts, MappingsAreJudgedByTheirCount) {
  const std::size_t row = trace_.add_row("open_segment", View::kMappings);
  trace_.process().mappings = 1000;
  trace_.process().most_mappings = 2000;
  const auto map_ten = [&] {
    for (int count = 0; count < 10; ++count) trace_.allocate(row, 4096);
  };
  EXPECT_THAT(trace_.run(20, map_ten), testing::IsEmpty()) << "they replace older ones";
  const auto findings = trace_.run(20, [&] {
    map_ten();
    trace_.process().mappings += 10;
  });
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_THAT(findings[0].message,
              HasSubstr("1,200 of the 2,000 mappings that vm.max_map_count allows, and reaches that in 6m40s"));
}

// A process with 30,000 mappings and a line that makes ten in each interval, which are not counted for every snapshot.
class SlowlyCountedMappings : public ChargedVerdicts {
 protected:
  std::vector<Finding> next(bool leaks, bool is_counted) {
    Process& process = trace_.process();
    for (int count = 0; count < 10; ++count) trace_.allocate(row_, kPage);
    (leaks ? mappings_ : unmapped_) += 10;
    if (is_counted) {
      process.mappings = mappings_;
      process.mappings_as_of.reset();
      trace_.release(row_, unmapped_ * kPage);
      trace_.snapshot().stacks[row_].live_count -= std::exchange(unmapped_, 0);
    } else if (!process.mappings_as_of) {
      process.mappings_as_of = trace_.snapshot().elapsed;
    }
    return trace_.next();
  }

 private:
  static constexpr std::uint64_t kPage = 4096;
  const std::size_t row_ = trace_.add_row("open_segment", View::kMappings);
  std::uint32_t mappings_ = 30'000;
  std::uint32_t unmapped_ = 0;
};

TEST_F(SlowlyCountedMappings, AnOldCountIsNoPause) {
  for (int interval = 0; interval < 12; ++interval) next(true, true);
  for (int interval = 0; interval < 40; ++interval) {
    const auto findings = next(true, interval >= 9);
    ASSERT_EQ(findings.size(), 1U) << interval;
    EXPECT_THAT(findings[0].message, HasSubstr("open_segment (server.cpp:12) keeps growing, by 2 a second"));
  }
}

TEST_F(SlowlyCountedMappings, FourCountsNameTheLineUntilItStops) {
  constexpr int kApart = 7;
  for (int interval = 0; interval < 20 * kApart; ++interval)
    EXPECT_EQ(next(true, interval % kApart == 0).size(), interval >= 3 * kApart ? 1U : 0U) << interval;
  for (int interval = 0; interval < 3 * kApart; ++interval) next(false, interval % kApart == 0);
  EXPECT_THAT(trace_.judged().findings, testing::IsEmpty());
}

TEST_F(SlowlyCountedMappings, ALineThatUnmapsIsNeverNamed) {
  for (int interval = 0; interval < 100; ++interval)
    EXPECT_THAT(next(false, interval % 12 == 0), testing::IsEmpty()) << interval;
}

}  // namespace
}  // namespace livebytes::test
