// A recording gives back what it was given, whatever was thinned, added or damaged since.
#include <filesystem>
#include <fstream>
#include <random>

#include "analysis/difference.h"
#include "analysis/filter.h"
#include "analysis/grouping.h"
#include "analysis/merge.h"
#include "exporters/files/formats.h"
#include "recording/database.h"
#include "recording/reader.h"
#include "recording/recorder.h"
#include "snapshot_builder.h"

namespace livebytes::test {
namespace {

using std::chrono::seconds;

// Changes some stacks, adds one, and now and then drops, renames or replaces something.
void mutate_randomly(Snapshot& snapshot, std::mt19937_64& random) {
  snapshot.elapsed += seconds(1);
  snapshot.lost.events += random() % 2;
  Process& process = snapshot.processes.front();
  process.rss_bytes = random() % 1'000'000;
  process.rank = random() % 2 ? std::optional(3) : std::nullopt;
  process.warnings.assign(random() % 3, {kHostileName, "remedy"});
  Stack& added =
      add_stack(snapshot, 1, 1, {frame("f" + std::to_string(random() % 50), "a.cpp", 7), frame(kHostileName)});
  added.id = StackId{random()};
  if (random() % 2) added.labels[kDeviceLabel] = "cuda:0";
  if (random() % 4 == 0) added.labels["type"] = kHostileName;
  if (random() % 4 == 0) added.labels[kCopyOnWriteLabel] = "true";
  if (random() % 4 == 0) {
    added.view = View::kInferred;
    added.bytes_per_second = 2.5;
    added.evidence = std::make_shared<Evidence>(Evidence{kHostileName, "g_cache", random() % 3});
    snapshot.views = {View::kHeap, View::kInferred};
    process.census_at = snapshot.elapsed;
  }
  for (Stack& stack : snapshot.stacks) {
    if (stack.age) *stack.age += seconds(1);
    if (random() % 2 == 0) continue;
    stack.live_bytes = random() % 100'000;
    stack.estimated = random() % 2 != 0;
    stack.age = seconds(random() % 5);
    stack.bytes_per_step = random() % 2 ? std::optional(-1.5) : std::nullopt;
    if (random() % 20 == 0) stack.frames = std::make_shared<Frames>(frames({std::to_string(random())}));
  }
  if (random() % 3 == 0) snapshot.stacks.erase(snapshot.stacks.begin());
  sort_by_size(snapshot.stacks);
  snapshot.findings.assign(random() % 3, {.kind = FindingKind::kRuntimeError,
                                          .owner = process.id,
                                          .message = "failed",
                                          .code = -2,
                                          .stacks = {{"at", {frames({"call", "main"}), 7, seconds(1)}}},
                                          .recent_calls = {{"cudaMalloc", 2, seconds(1)}}});
  snapshot.windows.assign(random() % 2, {process.id, seconds(1), snapshot.elapsed, snapshot.stacks});
}

class Recording : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  // Returns each snapshot by its time.
  std::map<Duration, Snapshot> record(int count, unsigned seed = 1,
                                      const RecorderOptions& options = {.replace = true}) {
    std::mt19937_64 random(seed);
    const auto recorder = Recorder::create(path_, options);
    Snapshot snapshot = server_snapshot();
    std::map<Duration, Snapshot> all;
    for (int index = 0; index < count; ++index) {
      mutate_randomly(snapshot, random);
      EXPECT_TRUE(recorder && (*recorder)->add(snapshot));
      all[snapshot.elapsed] = snapshot;
    }
    return all;
  }

  Snapshot read(const Moment& moment = {}) {
    auto snapshot = read_recording(path_, moment);
    if (!snapshot) throw std::runtime_error(snapshot.error().text());
    return snapshot.take();
  }

  void alter(const std::string& sql) {
    ASSERT_TRUE(recording::Database::open(path_, SQLITE_OPEN_READWRITE)->execute(sql));
  }

  std::string path_ = testing::TempDir() + "livebytes-" + std::to_string(getpid()) + ".db";
};

std::uint64_t recorded_total(const Snapshot& snapshot) {
  std::uint64_t total = 0;
  for (const Stack& stack : snapshot.stacks) total += stack.live_bytes;
  return total;
}

TEST_F(Recording, EveryMomentReadsAsItWasWritten) {
  for (unsigned seed = 1; seed <= 3; ++seed) {
    const auto all = record(20, seed);
    const Snapshot last = read();
    std::size_t point = 0;
    for (const auto& [time, written] : all) {
      ASSERT_EQ(to_json(read({Moment::Kind::kTime, time})), to_json(written)) << "seed " << seed;
      std::uint64_t total = 0;
      for (const auto& [id, series] : last.history->series()) total += series.bytes_at(point);
      EXPECT_EQ(total, recorded_total(written));
      EXPECT_EQ(last.history->points().at(point++).owners.at(0).total_bytes, written.processes[0].rss_bytes);
    }
  }
}

TEST_F(Recording, ThinningKeepsTheCapThePeakAndWhatIsLeftExact) {
  constexpr std::uint64_t kCap = 384 << 10;
  const auto all = record(200, 1, {.max_bytes = kCap});
  EXPECT_LE(std::filesystem::file_size(path_), kCap);
  const Snapshot last = read();
  EXPECT_EQ(last.elapsed, all.rbegin()->first);
  EXPECT_EQ(last.history->points().front().time, all.begin()->first);
  EXPECT_LT(last.history->points().size(), 100U);
  EXPECT_GT(last.history->points().size(), 10U);
  for (const History::Point& point : last.history->points()) {
    ASSERT_EQ(to_json(read({Moment::Kind::kTime, point.time})), to_json(all.at(point.time)));
  }
  std::uint64_t peak = 0;
  for (const auto& [time, written] : all) peak = std::max(peak, recorded_total(written));
  EXPECT_EQ(recorded_total(read({Moment::Kind::kPeak})), peak);
}

TEST_F(Recording, UnknownPartsArePassedOverWithAWarning) {
  const Snapshot written = record(5).rbegin()->second;
  alter(
      "CREATE TABLE later (x); ALTER TABLE stacks ADD colour;"
      "INSERT INTO findings (snapshot, id, gone, kind, process) VALUES (1, 99, 0, 'novel', 1)");
  const std::string text = to_json(read());
  for (const char* part : {"table 'later'", "column 'stacks.colour'", "finding 'novel'"})
    EXPECT_TRUE(contains(text, part));
  EXPECT_EQ(recorded_total(read()), recorded_total(written));
}

TEST(OlderRecordings, LackLaterColumnsWithoutBeingDamaged) {
  const auto snapshot = read_recording(LIVEBYTES_TESTS_FOLDER "/fixtures/version-1.db", {});
  ASSERT_TRUE(snapshot);
  EXPECT_EQ(snapshot->warnings, std::vector<Warning>());
  EXPECT_FALSE(snapshot->stacks.empty());
}

TEST_F(Recording, AColumnThatItsRevisionShouldHaveIsDamage) {
  record(2);
  alter("ALTER TABLE processes DROP steps");
  EXPECT_TRUE(contains(to_json(read()), "'processes' is damaged"));
}

TEST_F(Recording, ANewerMajorVersionIsRefusedByName) {
  record(1);
  alter("PRAGMA user_version = 2");
  const auto refused = read_recording(path_, {});
  ASSERT_FALSE(refused);
  EXPECT_TRUE(contains(refused.error().text(), "is a version 2 recording"));
}

TEST_F(Recording, AnEndlessViewInPlaceOfATableCostsOnlyThatTable) {
  const Snapshot written = record(5).rbegin()->second;
  alter(
      "DROP TABLE frames; CREATE VIEW frames AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT id "
      "FROM n");
  EXPECT_EQ(recorded_total(read()), recorded_total(written));
  EXPECT_TRUE(contains(to_json(read()), "'frames' is damaged"));
}

TEST_F(Recording, ADamagedPageIsPassedOverAndNeverUnnoticed) {
  constexpr std::size_t kPage = 4096;
  const std::string whole = to_json(record(60).rbegin()->second);
  const std::size_t pages = std::filesystem::file_size(path_) / kPage;
  std::size_t readable = 0;
  for (std::size_t page = 1; page < pages; ++page) {
    std::string bytes(kPage, '\xff');
    const auto swap_page = [&] {
      std::fstream file(path_, std::ios::in | std::ios::out | std::ios::binary);
      std::string old(kPage, 0);
      file.seekg(static_cast<std::streamoff>(page * kPage)).read(old.data(), kPage);
      file.seekp(static_cast<std::streamoff>(page * kPage)).write(bytes.data(), kPage);
      bytes = old;
    };
    swap_page();
    if (const auto snapshot = read_recording(path_, {})) {
      ++readable;
      EXPECT_TRUE(to_json(*snapshot) == whole || contains(to_json(*snapshot), "is damaged")) << page;
    }
    swap_page();
  }
  // Only the schema and the list of snapshots are indispensable.
  EXPECT_GE(readable, pages - 4);
  std::filesystem::resize_file(path_, pages * kPage * 3 / 4);
  EXPECT_TRUE(contains(to_json(read()), "is damaged"));
}

TEST_F(Recording, AnUnfinishedCommitIsUndoneWithoutChangingTheFile) {
  const std::string whole = to_json(record(60).rbegin()->second);
  auto database = recording::Database::open(path_, SQLITE_OPEN_READWRITE);
  ASSERT_TRUE(database->execute("PRAGMA cache_size = 1; BEGIN; UPDATE stacks SET live_bytes = 5"));
  const std::string killed = path_ + ".killed";
  for (const char* suffix : {"", "-journal"}) std::filesystem::copy_file(path_ + suffix, killed + suffix);
  const auto snapshot = read_recording(killed, {});
  EXPECT_TRUE(std::filesystem::remove(killed + "-journal"));
  std::filesystem::remove(killed);
  ASSERT_TRUE(snapshot) << snapshot.error().text();
  EXPECT_EQ(to_json(*snapshot), whole);
}

Snapshot rank_holding(int rank, std::uint64_t cached, std::uint32_t line = 12) {
  Snapshot snapshot = server_snapshot();
  snapshot.processes[0].rank = rank;
  add_stack(snapshot, cached, 1, {frame("remember", "cache.cpp", line), frame("main")});
  add_stack(snapshot, 100, 1, frames({"load", "main"}));
  History history;
  history.add(snapshot);
  snapshot.history = std::make_shared<History>(history);
  return snapshot;
}

TEST(Merging, KeepsProcessesApartAndFindsTheOddRank) {
  const Snapshot merged =
      merge_snapshots({rank_holding(0, 1 << 20), rank_holding(1, 9 << 20), rank_holding(2, 1 << 20)});
  EXPECT_EQ(merged.history->series().size(), 6U);
  EXPECT_EQ(group_stacks(merged, GroupBy::kProcess).size(), 3U);
  EXPECT_EQ(group_stacks(merged, GroupBy::kFunction).at(0).live_bytes, 11U << 20);
  const std::vector<OddRank> odd = find_odd_ranks(merged);
  ASSERT_EQ(odd.size(), 1U);
  EXPECT_EQ(std::tie(odd[0].rank, odd[0].line, odd[0].line_excess), std::tuple(1, "remember (cache.cpp:12)", 8U << 20));
}

TEST(Differences, StacksMatchThoughTheirLinesMoved) {
  Snapshot rebuilt = rank_holding(0, 2000, 40);
  rebuilt.started += std::chrono::hours(1);
  Frames moved = *rebuilt.stacks[0].frames;
  Frame edited = *moved[0];
  edited.module = std::make_shared<Module>(Module{"server", "/opt/server", "ef01"});
  moved[0] = std::make_shared<Frame>(edited);
  rebuilt.stacks[0].frames = std::make_shared<Frames>(moved);
  const Difference difference = compare_snapshots(rank_holding(0, 5000, 12), rebuilt);
  ASSERT_EQ(difference.changes.size(), 2U);
  EXPECT_EQ(difference.changes[0].bytes(), -3000);
  EXPECT_EQ(difference.changes[1].bytes(), 0);
  EXPECT_EQ(difference.snapshot.history->series().at(difference.changes[0].stack.id).bytes_at(0), 5000U);
}

TEST(Suppressions, HideWhatTheyMatchAndSaySo) {
  for (const auto& [text, left] :
       {std::pair{"# known\r\nleak:^rem*er$ # why\r\n", 100U}, {"cache.cpp:12", 100U}, {"^member", 5100U}}) {
    Snapshot snapshot = rank_holding(0, 5000);
    apply_filter({.suppressions = *parse_suppressions(text)}, snapshot);
    EXPECT_EQ(recorded_total(snapshot), left) << text;
    EXPECT_EQ(snapshot.warnings.size(), left == 100 ? 1U : 0U);
  }
  EXPECT_FALSE(parse_suppressions("leak:*"));
}

TEST_F(Recording, OneSnapshotKeepsItsVerdictUnlessAFilterHidesIt) {
  Snapshot dumped = rank_holding(0, 5000);
  dumped.findings = {{.kind = FindingKind::kGrowth,
                      .owner = ProcessId{1},
                      .stacks = {{"allocated", {*dumped.stacks[0].frames}}},
                      .view = View::kHeap}};
  ASSERT_TRUE(Recorder::create(path_, {}).take()->add(dumped));
  const auto verdicts_under = [&](const Filter& filter) {
    Snapshot snapshot = read();
    apply_filter(filter, snapshot);
    return snapshot.findings.size();
  };
  EXPECT_EQ(verdicts_under({}), 1U);
  EXPECT_EQ(verdicts_under({.views = {View::kHeap}, .suppressions = {"load"}}), 1U);
  EXPECT_EQ(verdicts_under({.suppressions = {"remember"}}), 0U);
  EXPECT_EQ(verdicts_under({.views = {View::kMapped}}), 0U);
}

}  // namespace
}  // namespace livebytes::test
