// What is read of a process: its maps and status, the files in its root, and the prefixes that cover its code.
#include "process/procfs.h"

#include <endian.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "base/files.h"
#include "sources/bpf/kernel/code_store.h"

namespace livebytes::test {
namespace {

TEST(ParseMaps, ReadsEveryField) {
  const auto maps = parse_maps(
      "7f0000001000-7f0000003000 r-xp 00026000 fe:01 1234       /opt/my app/lib.so (deleted)\n"
      "ffffffffff600000-ffffffffff601000 rw-p 00000000 00:00 0 ");
  ASSERT_EQ(maps.size(), 2U);
  EXPECT_EQ(maps[0].start, 0x7f0000001000U);
  EXPECT_EQ(maps[0].end, 0x7f0000003000U);
  EXPECT_EQ(maps[0].offset, 0x26000U);
  EXPECT_EQ(maps[0].inode, 1234U);
  EXPECT_TRUE(maps[0].executable);
  EXPECT_EQ(maps[0].path, "/opt/my app/lib.so");
  EXPECT_EQ(maps[1].start, 0xffffffffff600000U);
  EXPECT_FALSE(maps[1].executable);
  EXPECT_EQ(maps[1].path, "");
}

TEST(ParseMaps, PassesOverLinesThatMakeNoSense) {
  const auto maps = parse_maps("\nwords\n2-1 r-xp 0 0:0 0\n1-2 r 0 0:0 0\n1-2 r-xp 0\n3-4 r-xp 0 0:0 0 [vdso]\n");
  ASSERT_EQ(maps.size(), 1U);
  EXPECT_EQ(maps[0].path, "[vdso]");
}

TEST(ParseStatus, ReadsEveryField) {
  const auto status = parse_status("Name:\t a: b\nState:\tS (sleeping)\nTgid:\t42\nPPid:\t7\nVmRSS:\t    2048 kB\n");
  EXPECT_EQ(status.comm, " a: b");
  EXPECT_EQ(status.pid, 42);
  EXPECT_EQ(status.parent, 7);
  EXPECT_FALSE(status.ended);
  EXPECT_TRUE(status.has_memory);
  EXPECT_EQ(status.rss_bytes, 2U << 20);
}

TEST(ParseStatus, AZombieHasEndedAndHasNoMemory) {
  const auto status = parse_status("Name:\tserver\nState:\tZ (zombie)\nTgid:\t42\n");
  EXPECT_TRUE(status.ended);
  EXPECT_FALSE(status.has_memory);
}

class OpenInRoot : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(folder_.data()), nullptr);
    root_ = folder_ + "/root";
    std::filesystem::create_directory(root_);
    std::ofstream(folder_ + "/file") << "outside";
    std::ofstream(root_ + "/file") << "inside";
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  // The file's text, or the error.
  [[nodiscard]] std::string read(const std::string& path) const {
    const auto file = open_regular_file_in(root_, path);
    return file ? read_file(path_of_descriptor(file->get()), 100).take() : file.error().message();
  }

  std::string folder_ = testing::TempDir() + "livebytes-XXXXXX";
  std::string root_;
};

TEST_F(OpenInRoot, DotDotStopsAtTheRoot) {
  EXPECT_EQ(read("../file"), "inside");
  EXPECT_EQ(read("/../../file"), "inside");
}

TEST_F(OpenInRoot, LinksResolveInsideTheRoot) {
  std::filesystem::create_symlink("/file", root_ + "/absolute");
  std::filesystem::create_symlink("../file", root_ + "/relative");
  std::filesystem::create_symlink(folder_ + "/file", root_ + "/outward");
  EXPECT_EQ(read("/absolute"), "inside");
  EXPECT_EQ(read("/relative"), "inside");
  const auto outward = open_regular_file_in(root_, "/outward");
  ASSERT_FALSE(outward);
  EXPECT_EQ(outward.error().code(), ENOENT);
}

TEST_F(OpenInRoot, AFifoIsRefusedWithoutBlocking) {
  ASSERT_EQ(mkfifo((root_ + "/fifo").c_str(), 0600), 0);
  EXPECT_EQ(read("/fifo"), "/fifo is not a regular file");
}

TEST(PrefixesOf, UsesTheFewest) {
  EXPECT_EQ(prefixes_of(1, 0x1000, 0x1000).size(), 0U);
  EXPECT_EQ(prefixes_of(1, 0, 0x10000).size(), 1U);
  EXPECT_EQ(prefixes_of(1, 0x1000, 0xf000).size(), 6U);
}

TEST(PrefixesOf, CoversExactlyItsRange) {
  std::mt19937_64 random(4);
  const auto any_magnitude = [&] {
    const std::uint64_t value = random();
    return value >> random() % 64;
  };
  for (int round = 0; round < 2000; ++round) {
    const auto [start, end] = std::minmax({any_magnitude(), any_magnitude()});
    std::uint64_t next = start;
    for (const lb_code_key& key : prefixes_of(7, start, end)) {
      ASSERT_TRUE(key.prefix_bits > 32 && key.prefix_bits <= 96);
      const std::uint64_t size = 1ULL << (96 - key.prefix_bits);
      ASSERT_EQ(be32toh(key.process_slot), 7U);
      ASSERT_EQ(be64toh(key.address), next);
      ASSERT_EQ(next % size, 0U);
      next += size;
    }
    ASSERT_EQ(next, end);
  }
}

}  // namespace
}  // namespace livebytes::test
