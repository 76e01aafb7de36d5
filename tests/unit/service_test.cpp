// What a long-running serve rests on: counts of deaths, rotated recordings, and helper programs.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "analysis/death_tally.h"
#include "analysis/filter.h"
#include "base/subprocess.h"
#include "base/wakeup.h"
#include "model/cgroup_path.h"
#include "recording/rotation.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

void add_death(Snapshot& snapshot, ProcessId process, FindingKind kind, bool has_stack) {
  Finding& finding = snapshot.findings.emplace_back(Finding{.kind = kind, .owner = process});
  if (has_stack) finding.stacks["at"] = {frames({"main"})};
}

TEST(DeathTallies, CountEachDeathOnceHoweverLongItIsShown) {
  std::mt19937 random(22);
  DeathTally tally;
  Snapshot snapshot;
  std::uint64_t crashes = 0;
  std::uint64_t oom_kills = 0;
  for (int pid = 1; pid < 900; ++pid) {
    const ProcessId id{static_cast<std::uint32_t>(pid)};
    snapshot.processes.push_back({.id = id, .pid = pid, .comm = "job" + std::to_string(random() % 400)});
    const auto fate = random() % 4;
    if (fate != 0) add_death(snapshot, id, fate == 1 ? FindingKind::kOomKill : FindingKind::kFatalSignal, fate == 2);
    oom_kills += fate == 1 ? 1 : 0;
    crashes += fate == 2 ? 1 : 0;
    for (; snapshot.processes.size() > 1 + random() % 8; snapshot.processes.erase(snapshot.processes.begin()))
      std::erase_if(snapshot.findings, [&](auto& found) { return found.owner == Owner(snapshot.processes[0].id); });
    const Deaths& deaths = tally.add(snapshot);
    DeathCounts sum;
    for (const auto& [workload, counts] : deaths)
      sum = {sum.crashes + counts.crashes, sum.oom_kills + counts.oom_kills};
    ASSERT_EQ(std::pair(sum.crashes, sum.oom_kills), std::pair(crashes, oom_kills));
    ASSERT_LE(deaths.size(), DeathTally::kMostWorkloads + 1);
  }
}

TEST(DeathTallies, ForgetOnlyWorkloadsThatAreLongGone) {
  DeathTally tally;
  Snapshot first;
  for (const char* comm : {"restarted", "gone"})
    add_death(first, add_process(first, 7, comm).id, FindingKind::kOomKill, false);
  tally.add(first);
  Snapshot later{.elapsed = DeathTally::kKeptFor};
  add_process(later, 8, "restarted");
  EXPECT_EQ(tally.add(later).size(), 2U);
  later.elapsed *= 2;
  EXPECT_THAT(tally.add(later), testing::ElementsAre(testing::Key(Workload{"restarted"})));
}

TEST(DeathTallies, KeepTheCgroupOfAProcessThatOutlivedItAndFollowAFilter) {
  Snapshot snapshot;
  for (const int pid : {1, 2}) {
    Process& process = add_process(snapshot, pid, "java");
    process.unread_cgroup = "/unit" + std::to_string(pid);
    add_death(snapshot, process.id, FindingKind::kOomKill, false);
  }
  snapshot.deaths = DeathTally().add(snapshot);
  keep_pids({2}, snapshot);
  EXPECT_THAT(*snapshot.deaths, testing::ElementsAre(testing::Key(Workload{"java", "/unit2"})));
}

TEST(CgroupPaths, GiveTheInnermostUnitThatIsNoContainer) {
  const std::string id(64, 'c');
  EXPECT_EQ(names_in_cgroup("/system.slice/kafka.service/payload").unit, "kafka.service");
  EXPECT_EQ(names_in_cgroup("/user.slice/user@1000.service/app.slice/run-r1.scope").unit, "run-r1.scope");
  const CgroupNames names = names_in_cgroup(
      "/kubepods.slice/kubepods-pod0f3c2a1e_1111_2222_3333_444455556666.slice/cri-containerd-" + id + ".scope");
  EXPECT_EQ(std::tuple(names.unit, names.container, names.pod_uid),
            std::tuple("", id, "0f3c2a1e-1111-2222-3333-444455556666"));
}

class Rotation : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string make(const std::string& name) const {
    std::string path = folder_ + "/" + name;
    std::ofstream(path) << name;
    const std::array<timespec, 2> times{{{86'400, 0}, {86'400, 0}}};
    utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
    return path;
  }

  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) found.insert(entry.path().filename());
    return found;
  }

  std::string folder_ = testing::TempDir() + "livebytes-XXXXXX";
};

TEST_F(Rotation, KeepsTheJournalBesideItAndReplacesNothing) {
  static_cast<void>(make("run.db-journal"));
  for (int start = 0; start < 2; ++start) ASSERT_TRUE(rotate_recording(make("run.db")));
  EXPECT_EQ(*rotate_recording(folder_ + "/run.db"), std::nullopt);
  EXPECT_THAT(names(), testing::ElementsAre("run-19700102T000000.000Z.db", "run-19700102T000000.000Z.db-journal",
                                            "run-19700102T000000.001Z.db"));
}

TEST_F(Rotation, RemovesOnlyItsOwnOldest) {
  for (const char* name : {"run.db-journal", "run-before.db", "run-2-19700101T000000.000Z.db"})
    static_cast<void>(make(name));
  for (int start = 0; start < 3; ++start) ASSERT_TRUE(rotate_recording(make("run.db")));
  remove_rotated_recordings(folder_ + "/run.db", 1);
  EXPECT_THAT(names(),
              testing::ElementsAre("run-19700102T000000.002Z.db", "run-2-19700101T000000.000Z.db", "run-before.db"));
}

TEST(Subprocesses, TellTheirLastLineAndStatus) {
  const auto end = run_subprocess({{"/bin/sh", "-c", "seq 100000; echo why >&2; exec >&- 2>&-; sleep 0.05; exit 3"}});
  EXPECT_EQ(std::tuple(end->last_line, end->exit_code, end->timed_out), std::tuple("why", 3, false));
  EXPECT_FALSE(run_subprocess({{"/no/such/program"}}));
}

TEST(Subprocesses, AreKilledAtTheirTimeLimitOrWhenAsked) {
  Subprocess sleeper{.words = {"/bin/sleep", "1000"}, .time_limit = std::chrono::milliseconds(20)};
  EXPECT_TRUE(run_subprocess(sleeper)->timed_out);
  const Wakeup stop;
  stop.notify();
  const auto end = run_subprocess({.words = sleeper.words, .stop_fd = stop.fd()});
  EXPECT_TRUE(!end->timed_out && !end->exit_code);
}

}  // namespace
}  // namespace livebytes::test
