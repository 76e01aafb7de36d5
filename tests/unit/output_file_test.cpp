// Output files: private, whole or absent, and in the format that their name asks for.
#include "base/output_file.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "exporters/files/formats.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

class OutputFile : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }
  [[nodiscard]] std::ptrdiff_t entries() const {
    return std::distance(std::filesystem::directory_iterator(folder_), {});
  }
  [[nodiscard]] std::string read(const std::string& name) const {
    std::string text;
    std::getline(std::ifstream(path(name)), text, '\0');
    return text;
  }
  [[nodiscard]] struct stat stat(const std::string& name) const {
    struct stat status {};
    ::lstat(path(name).c_str(), &status);
    return status;
  }

 private:
  std::string folder_ = testing::TempDir() + "livebytes-XXXXXX";
};

std::string outcome(const Status& status) { return status ? "done" : status.error().text(); }

TEST_F(OutputFile, ReplacesAPublicFileWithAPrivateOne) {
  std::ofstream(path("a")) << "old and longer";
  ASSERT_EQ(outcome(write_private_file(path("a"), "new")), "done");
  EXPECT_EQ(read("a"), "new");
  EXPECT_EQ(stat("a").st_mode & 0777, 0600U);
  EXPECT_EQ(entries(), 1);
}

TEST_F(OutputFile, KeepsPiecesOfAnySizeInOrder) {
  const std::string large(1 << 20, 'x');
  ASSERT_TRUE(stream_private_file(path("a"), [&](const ByteSink& sink) {
    for (const std::string& piece : {std::string("<"), large, std::string(">")}) sink(piece);
  }));
  EXPECT_TRUE(read("a") == "<" + large + ">");
}

TEST_F(OutputFile, BelongsToTheUserWhoRanSudo) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can give files away";
  ::setenv("SUDO_UID", "1234", 1);
  ::setenv("SUDO_GID", "5678", 1);
  EXPECT_TRUE(write_private_file(path("a"), "x"));
  ::unsetenv("SUDO_UID");
  ::unsetenv("SUDO_GID");
  EXPECT_EQ(stat("a").st_uid, 1234U);
  EXPECT_EQ(stat("a").st_gid, 5678U);
}

TEST_F(OutputFile, ACheckLeavesNothingBehind) {
  EXPECT_TRUE(check_writable(path("a")));
  EXPECT_EQ(entries(), 0);
}

TEST_F(OutputFile, RefusesWhatIsNoRegularFile) {
  ASSERT_EQ(::mkfifo(path("pipe").c_str(), 0600), 0);
  EXPECT_TRUE(contains(outcome(check_writable(path("pipe"))), "it is a device, pipe or socket"));
  EXPECT_TRUE(contains(outcome(check_writable(path(""))), "it is a folder"));
  EXPECT_TRUE(contains(outcome(check_writable(path("missing/a"))), "create its folder first"));
  EXPECT_TRUE(contains(outcome(check_writable(path(std::string(300, 'a')))), "too long"));
  EXPECT_FALSE(check_writable(""));
}

TEST_F(OutputFile, ALinkPlantedWhileWritingIsNotFollowed) {
  std::ofstream(path("precious")) << "kept";
  EXPECT_TRUE(stream_private_file(path("a"), [&](const ByteSink& sink) {
    std::filesystem::create_symlink(path("precious"), path("a"));
    sink("new");
  }));
  std::filesystem::create_symlink(path("precious"), path("b"));
  EXPECT_TRUE(contains(outcome(write_private_file(path("b"), "new")), "it is a symbolic link"));
  EXPECT_EQ(read("precious"), "kept");
}

TEST_F(OutputFile, RunningOutOfRoomKeepsTheOldFileAndNoOther) {
  std::ofstream(path("a")) << "old";
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tight{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const Status written = write_private_file(path("a"), std::string(1000, 'x'));
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(contains(outcome(written), "File too large"));
  EXPECT_EQ(read("a"), "old");
  EXPECT_EQ(entries(), 1);
}

TEST_F(OutputFile, TheExtensionPicksTheFormatInAnyCase) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 100, 1, frames({"keep", "main"}));
  for (const char* name : {"a.JSON", "a.json.Folded", "a.pb.gz", "a.prom"}) {
    ASSERT_EQ(outcome(write_output(path(name), snapshot, {})), "done");
  }
  EXPECT_EQ(read("a.JSON"), to_json(snapshot));
  EXPECT_EQ(read("a.json.Folded"), "main;keep 100\n");
  EXPECT_TRUE(read("a.pb.gz").starts_with("\x1f\x8b"));
  EXPECT_TRUE(read("a.prom").starts_with("# HELP livebytes_"));
}

TEST_F(OutputFile, AnUnknownExtensionIsAnsweredWithTheKnownOnes) {
  EXPECT_TRUE(contains(outcome(check_output(path("a.gz"))), ".json, .folded, .pb.gz, .prom"));
  EXPECT_TRUE(check_output_format(path("missing/a.json")));
  EXPECT_FALSE(check_output(path("missing/a.json")));
}

}  // namespace
}  // namespace livebytes::test
