// A session over sources that are no probes, and sinks that are slow.
#include "session/session.h"

#include <zlib.h>

#include <future>

#include "analysis/difference.h"
#include "analysis/filter.h"
#include "analysis/grouping.h"
#include "analysis/merge.h"
#include "exporters/csv/csv.h"
#include "exporters/sinks/dump_sink.h"
#include "exporters/sinks/file_sink.h"
#include "exporters/sinks/recording_sink.h"
#include "exporters/terminal/changes.h"
#include "exporters/terminal/full_report.h"
#include "exporters/terminal/groups.h"
#include "exporters/terminal/summary.h"
#include "recording/reader.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

using namespace std::chrono_literals;

// Calls `yield` for each snapshot, and has no target left after so many.
class ScriptedSource : public Source {
 public:
  using Yield = std::function<void(SnapshotBuilder&, std::uint64_t round)>;

  ScriptedSource(View view, std::uint64_t rounds, Yield yield)
      : view_(view), rounds_(rounds), yield_(std::move(yield)) {}

  [[nodiscard]] ViewSet views() const override { return {view_}; }
  [[nodiscard]] int done_fd() const override { return done_.fd(); }
  void collect(SnapshotBuilder& builder) override {
    yield_(builder, ++round_);
    if (round_ == rounds_) done_.notify();
  }

 private:
  View view_;
  std::uint64_t rounds_;
  Yield yield_;
  std::uint64_t round_ = 0;
  Wakeup done_;
};

template <typename... Scripted>
Session session_over(const Signals& signals, Scripted... scripted) {
  Sources sources;
  (sources.push_back(std::move(scripted)), ...);
  // A scripted source grows by the round, so a stall of the machine would make its growth uneven.
  const auto steady = [now = monotonic_now()]() mutable { return now += 1ms; };
  return {{.interval = 1ms, .clock = steady}, {}, std::move(sources), signals};
}

// Inflated, if it is gzipped.
std::string contents_of(const std::string& path) {
  gzFile file = gzopen(path.c_str(), "rb");
  std::string text(1 << 20, '\0');
  text.resize(std::max(gzread(file, text.data(), text.size()), 0));
  gzclose(file);
  return text;
}

constexpr ViewInfo kNinthView{.name = "segments", .counts = "segments that outlive their makers", .growth_rank = 9};

// Two rows with the same frames and no process, of which only a label tells the one that grows.
void yield_segments(SnapshotBuilder& builder, std::uint64_t round) {
  static const auto kFrames = std::make_shared<Frames>(Frames{frame("publish", "queue.cpp", 7), frame("main")});
  const CgroupId job = builder.add(Cgroup{.path = "/job", .limit_bytes = 1ULL << 30, .usage_bytes = round << 20});
  const auto row = [](std::uint64_t id, std::uint64_t bytes, const char* type) {
    return Stack{
        .id = StackId{id}, .live_bytes = bytes, .live_count = 1, .frames = kFrames, .labels = {{"type", type}}};
  };
  builder.add(Table{View(kNinthView), job, {row(1, round << 20, "Session"), row(2, 4096, "Header")}});
}

class NinthView : public testing::Test {
 protected:
  void SetUp() override {
    const Signals no_signals{};
    Session session = session_over(no_signals, std::make_unique<ScriptedSource>(View(kNinthView), 9, yield_segments));
    std::vector<std::string> paths;
    paths.reserve(expected_.size());
    for (const auto& [extension, parts] : expected_) paths.push_back(folder_.path + "/out" + extension);
    session.add(std::make_unique<FileSink>(paths, ExportOptions{View(kNinthView)}));
    session.add(std::make_unique<RecordingSink>(folder_.path + "/run.db", RecorderOptions{}));
    session.run();
    last_ = session.finish();
    session.close();
    ASSERT_TRUE(session.all_written());
  }

  Snapshot recorded(const Moment& moment = {}) {
    Snapshot snapshot = read_recording(folder_.path + "/run.db", moment).take();
    apply_filter({}, snapshot);
    return snapshot;
  }

  const std::map<std::string, std::vector<std::string>> expected_{
      {".json",
       {R"({"pid":null,"process_id":null,"cgroup":"/job","view":"segments","live_bytes":10485760,)",
        R"("labels":{"type":"Session"})", R"({"path":"/job","limit_bytes":1073741824,"usage_bytes":10485760,)"}},
      {".csv", {R"(,"",segments,"",10485760,)", R"(,"/job","[type=Session]")", "stack,cgroup,labels\r\n"}},
      {".folded", {"main;publish;[type=Session] 10485760\n"}},
      {".svg", {"segments: 10489856 bytes live", "[type=Session]: 10485760 bytes"}},
      {".speedscope.json", {R"("weights":[10485760,4096])", R"("name":"segments")", "[type=Session]"}},
      {".trace.json", {"cgroup /job", R"({"bytes":10489856},"name":"segments")", "[type=Session] keeps growing"}},
      {".pb.gz", {"view segments", "cgroup", "/job", "type", "Session"}},
      {".prom", {R"(live_bytes{view="segments",cgroup="/job",site="publish < main [type=Session]"} 10485760)"}},
      {".html",
       {R"({"counts":"segments that outlive their makers","fromCensus":false,"name":"segments",)",
        R"("view":[)" + std::to_string(kViews.size()) + ",", "cgroup /job", "[type=Session]"}},
  };
  ScratchFolder folder_;
  SnapshotRef last_;
};

TEST_F(NinthView, IsInEveryFile) {
  for (const auto& [extension, parts] : expected_) {
    for (const std::string& part : parts)
      EXPECT_TRUE(contains(contents_of(folder_.path + "/out" + extension), part)) << extension;
  }
}

TEST_F(NinthView, IsOnTheTerminal) {
  const std::string report = render_full_report(*last_, nullptr, {});
  EXPECT_TRUE(contains(report, "segments: 10.0 MiB live"));
  EXPECT_TRUE(contains(report, "cgroup /job  [type=Session]"));
  EXPECT_TRUE(contains(render_groups(*last_, group_stacks(*last_, GroupBy::kProcess), {}), "2  cgroup /job"));
  EXPECT_TRUE(contains(render_summary(*last_, {}), "publish (queue.cpp:7)  [type=Session]  < main"));
}

TEST_F(NinthView, GetsAVerdict) {
  ASSERT_EQ(last_->findings.size(), 1U);
  const Finding& finding = last_->findings[0];
  EXPECT_EQ(last_->title(finding.owner), "cgroup /job");
  EXPECT_TRUE(finding.message.starts_with("publish (queue.cpp:7) [type=Session] keeps growing")) << finding.message;
  EXPECT_TRUE(contains(finding.message, "in the segments view. At the cgroup's rate, the memory limit of 1.00 GiB"));
}

TEST_F(NinthView, IsReadBackFromTheRecordingsOwnDescriptionOfIt) {
  const Snapshot read = recorded();
  EXPECT_EQ(to_json(read), to_json(*last_));
  EXPECT_EQ(read.views.at(0)->counts, kNinthView.counts);
  EXPECT_EQ(read.history->points().back().owners.at(0).total_bytes, 10U << 20);
  EXPECT_EQ(merge_snapshots({read, read}).cgroups.size(), 2U);

  const Difference difference = compare_snapshots(recorded({Moment::Kind::kTime}), read);
  ASSERT_EQ(difference.changes.size(), 2U);
  EXPECT_TRUE(contains(render_difference(difference, {.plain = true}), "10.0 MiB [type=Session]"));
}

TEST(Labels, AreNeverTakenForTheFunctionInCsv) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 8, 1, frames({"malloc"})).labels["type"] = "Session";
  EXPECT_TRUE(contains(write_to_string(write_csv, snapshot), R"(,"malloc","server","malloc","","[type=Session]")"));
}

TEST(Sources, ShareACgroupAndKeepTheirRowsApart) {
  const Signals no_signals{};
  Session session = session_over(no_signals, std::make_unique<ScriptedSource>(View(kNinthView), 1, yield_segments),
                                 std::make_unique<ScriptedSource>(View::kHeap, 3, yield_segments));
  session.run();
  const SnapshotRef last = session.finish();
  EXPECT_EQ(last->history->points().size(), 4U);
  EXPECT_EQ(last->cgroups.size(), 1U);
  EXPECT_EQ(last->history->series().size(), 4U);
  EXPECT_EQ(last->views, (std::vector{View::kHeap, View(kNinthView)}));
}

// Takes nothing until it is released.
class StuckSink : public SnapshotSink {
 public:
  struct Seen {
    std::promise<void> release;
    std::shared_future<void> released = release.get_future();
    std::uint64_t taken = 0;
    std::uint64_t skipped = 0;
    bool crash = false;
    bool abandoned = false;
  };

  StuckSink(WaitsFor waits, std::shared_ptr<Seen> seen) : waits_(waits), seen_(std::move(seen)) {}

  [[nodiscard]] WaitsFor waits_for() const override { return waits_; }
  void note_skipped(std::uint64_t snapshots) override { seen_->skipped += snapshots; }
  [[nodiscard]] std::optional<Duration> waiting_since() const override { return made_; }
  void abandon() override { seen_->abandoned = true; }
  void take(const SnapshotRef& snapshot) override {
    seen_->released.wait();
    ++seen_->taken;
    seen_->crash |= !snapshot->findings.empty();
  }
  bool finish(const SnapshotRef& last) override {
    take(last);
    return true;
  }

 private:
  WaitsFor waits_;
  Duration made_ = monotonic_now();
  std::shared_ptr<Seen> seen_;
};

TEST(Sinks, OneThatBlocksStallsNothingAndLaterGetsTheCrashAndACount) {
  const auto crash_once = [](SnapshotBuilder& builder, std::uint64_t round) {
    if (round != 20) return;
    builder.add(Process{.id = ProcessId{1}, .exit = Exit{.signal = 6}});
    builder.add(Finding{.kind = FindingKind::kFatalSignal, .owner = ProcessId{1}});
  };
  const Signals no_signals{};
  const auto seen = std::make_shared<StuckSink::Seen>();
  Session session = session_over(no_signals, std::make_unique<ScriptedSource>(View::kHeap, 50, crash_once));
  session.add(std::make_unique<StuckSink>(SnapshotSink::WaitsFor::kDisk, seen));
  session.run();
  seen->release.set_value();
  session.finish();
  EXPECT_TRUE(seen->crash);
  // The one in hand, those that waited, and the last.
  EXPECT_LE(seen->taken, SinkWorker::kMostWaiting + 2);
  EXPECT_EQ(seen->taken + seen->skipped, 51U);
}

TEST(Sinks, ASignalEndsTheSessionWithoutAReaderButWithItsFiles) {
  const ScratchFolder folder;
  const Signals signals{SIGUSR2};
  const auto seen = std::make_shared<StuckSink::Seen>();
  {
    const auto signal_later = [](SnapshotBuilder& /*builder*/, std::uint64_t round) {
      if (round == 3) raise(SIGUSR2);
    };
    Session session = session_over(signals, std::make_unique<ScriptedSource>(View::kHeap, 1000, signal_later));
    session.add(std::make_unique<StuckSink>(SnapshotSink::WaitsFor::kReader, seen));
    session.add(std::make_unique<FileSink>(std::vector{folder.path + "/out.json"}, ExportOptions{}));
    session.run();
    session.finish();
    session.close();
  }
  EXPECT_TRUE(seen->abandoned);
  EXPECT_TRUE(contains(contents_of(folder.path + "/out.json"), R"("views":["heap"])"));
  seen->release.set_value();
}

TEST(Sinks, OneThatThrowsFailsAlone) {
  struct Throwing : FileSink {
    using FileSink::FileSink;
    bool finish(const SnapshotRef& /*last*/) override { throw std::runtime_error("broken"); }
  };
  const ScratchFolder folder;
  const Signals no_signals{};
  Session session = session_over(no_signals, std::make_unique<ScriptedSource>(View::kHeap, 1, yield_segments));
  session.add(std::make_unique<Throwing>(std::vector<std::string>(), ExportOptions{}));
  session.add(std::make_unique<FileSink>(std::vector{folder.path + "/out.json"}, ExportOptions{}));
  session.finish();
  EXPECT_FALSE(session.all_written());
  EXPECT_TRUE(contains(contents_of(folder.path + "/out.json"), "/job"));
}

TEST(Dumps, EachCgroupNearItsLimitGetsOneThoughTheLimitsAreEqual) {
  const ScratchFolder folder;
  DumpSink dumps({.folder = folder.path});
  Snapshot snapshot{.views = {View::kHeap}};
  int pid = 0;
  for (const std::uint32_t cgroup : {1U, 1U, 2U, 2U}) {
    Process& process = add_process(snapshot, ++pid, "worker");
    process.limiting_cgroup = CgroupId{cgroup};
    process.memory_limit_bytes = 1000;
    process.memory_usage_bytes = 950;
    dumps.take(std::make_shared<Snapshot>(snapshot));
  }
  std::multiset<std::string> endings;
  for (const auto& file : std::filesystem::directory_iterator(folder.path)) {
    const std::string name = file.path();
    if (name.ends_with(".db")) endings.insert(name.substr(name.rfind("Z-") + 2));
  }
  EXPECT_EQ(endings, (std::multiset<std::string>{"1-near_limit.db", "3-near_limit.db"}));
}

}  // namespace
}  // namespace livebytes::test
