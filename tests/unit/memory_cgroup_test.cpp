// Cgroups are found from the host and from containers, and their parts add up.
#include "process/memory_cgroup.h"

#include <sys/stat.h>

#include <fstream>
#include <random>

#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

// A made-up /proc, with the tracer as "self" and a target as 7.
class Cgroups : public testing::Test {
 protected:
  using Files = std::map<std::string, std::string>;

  void write(const std::string& folder, const Files& files) const {
    std::filesystem::create_directories(proc_.path + folder);
    for (const auto& [name, text] : files) std::ofstream(std::filesystem::path(proc_.path + folder) / name) << text;
  }
  void add_cgroup(const std::string& folder, Files files) const {
    files.insert({{"cgroup.procs", ""}, {"memory.stat", "anon 0\n"}});
    write(folder, files);
  }
  void mount(const std::string& process, const std::string& cgroup, const std::string& type) const {
    write(process, {{"mountinfo",
                     "1 0 8:1 / / rw - ext4 /dev/sda rw\n9 1 0:3 " + cgroup + " /cg rw shared:4 - " + type + "\n"}});
  }
  [[nodiscard]] std::optional<MemoryCgroups> find(std::string_view lines) const {
    return CgroupFinder(proc_.path).find(lines, 7);
  }

  static constexpr const char* kVersion1 = "cgroup cgroup rw,memory";
  static constexpr const char* kVersion2 = "cgroup2 cgroup2 rw";
  ScratchFolder proc_;
};

TEST_F(Cgroups, TheLimitIsTheOneWithLeastRoom) {
  mount("/self", "/", kVersion2);
  add_cgroup("/self/root/cg/pod",
             {{"memory.max", "1000\n"}, {"memory.current", "950\n"}, {"memory.stat", "inactive_file 50\n"}});
  add_cgroup("/self/root/cg/pod/job", {{"memory.max", "500\n"}, {"memory.current", "100\n"}});
  const MemoryCgroups found = find("0::/pod/job\n").value();
  EXPECT_EQ(found.own.path, "/pod/job");
  EXPECT_EQ(found.limit.value().folder.path, "/pod");
  EXPECT_EQ(found.limit.value().usage_bytes, 900U);
}

TEST_F(Cgroups, InAVersion1ContainerTheTracersLimitIsNotTheTargets) {
  mount("/self", "/pod/tracer", kVersion1);
  add_cgroup("/self/root/cg", {{"memory.limit_in_bytes", "1024"}});
  EXPECT_FALSE(find("4:memory:/pod/job\n0::/\n"));
  mount("/7", "/pod/job", kVersion1);
  add_cgroup("/7/root/cg", {{"memory.limit_in_bytes", "4096"}});
  EXPECT_EQ(find("4:memory:/pod/job\n0::/\n").value().limit.value().limit_bytes, 4096U);
  EXPECT_EQ(find("4:memory:/pod/tracer\n").value().limit.value().limit_bytes, 1024U);
}

TEST_F(Cgroups, OneOutsideOurNamespaceIsReadFromItsOwnFilesAlone) {
  mount("/self", "/", kVersion2);
  add_cgroup("/self/root/cg", {{"memory.max", "1024"}});
  mount("/7", "/../a\\134x2db", kVersion2);
  add_cgroup("/7/root/cg", {});
  const std::string limit = proc_.path + "/7/root/cg/memory.max";
  const auto limit_found = [&] { return find("0::/../a\\x2db").value().limit; };
  std::filesystem::create_symlink(proc_.path + "/self/root/cg/memory.max", limit);
  EXPECT_FALSE(limit_found());
  std::filesystem::remove(limit);
  ASSERT_EQ(mkfifo(limit.c_str(), 0600), 0);
  EXPECT_FALSE(limit_found());
  std::filesystem::remove(limit);
  std::ofstream(limit) << "4096\n";
  EXPECT_EQ(limit_found().value().limit_bytes, 4096U);
}

TEST_F(Cgroups, OneWithoutTheControllerIsChargedAboveButOneThatHasGoneIsNot) {
  mount("/self", "/", kVersion2);
  add_cgroup("/self/root/cg/pod", {});
  write("/self/root/cg/pod/thread", {{"cgroup.procs", ""}});
  EXPECT_EQ(find("0::/pod/thread").value().own.path, "/pod");
  EXPECT_FALSE(find("0::/pod/gone"));
}

TEST_F(Cgroups, OnlyThoseAboveTheTracerHoldIt) {
  write("/self", {{"cgroup", "0::/pod/tracer\n"}});
  const CgroupFinder finder(proc_.path);
  for (const char* path : {"/", "/pod", "/pod/tracer"}) EXPECT_TRUE(finder.holds_tracer(path)) << path;
  for (const char* path : {"/pod/job", "/po", "/pod/tracer/job", "/../job"})
    EXPECT_FALSE(finder.holds_tracer(path)) << path;
}

TEST_F(Cgroups, EachVersionIsDividedIntoItsParts) {
  write("/1", {{"memory.usage_in_bytes", "1000"},
               {"memory.kmem.usage_in_bytes", "40"},
               {"memory.kmem.tcp.usage_in_bytes", "5"},
               {"memory.stat", "rss 1\ntotal_rss 500\ntotal_cache 400\ntotal_shmem 100\n"}});
  write("/2",
        {{"memory.current", "1005"}, {"memory.stat", "anon 500\nfile 400\nshmem 100\nkernel 40\nslab 30\nsock 5\n"}});
  write("/old", {{"memory.current", "1005"},
                 {"memory.stat", "anon 500\nfile 400\nshmem 100\nkernel_stack 10\nslab 30\nsock 5\n"}});
  for (const std::string folder : {"/1", "/2", "/old"}) {
    const Cgroup cgroup = read_cgroup({"/job", folder == "/1", proc_.path, folder}).value();
    EXPECT_EQ(cgroup.parts.bytes, (std::array<std::uint64_t, 6>{500, 100, 300, 40, 5, 60})) << folder;
  }
}

TEST_F(Cgroups, PartsAddUpWhateverTheFilesSay) {
  std::mt19937_64 random(1);
  const auto number = [&] {
    const std::uint64_t value = random();
    return std::to_string(value >> random() % 64);
  };
  for (int round = 0; round < 200; ++round) {
    std::string statistics;
    for (const char* name : {"anon ", "file ", "shmem ", "slab ", "slab_reclaimable ", "sock "})
      statistics += name + number() + "\n";
    write("/job", {{"memory.current", number()}, {"memory.stat", statistics}});
    const Cgroup cgroup = read_cgroup({"/job", false, proc_.path, "/job"}).value();
    ASSERT_EQ(total_of(cgroup.parts), cgroup.usage_bytes);
    ASSERT_LE(std::ranges::max(cgroup.parts.bytes), cgroup.usage_bytes);
    ASSERT_LE(levels_of(cgroup)[Level::kUnreclaimable], cgroup.usage_bytes);
  }
}

}  // namespace
}  // namespace livebytes::test
