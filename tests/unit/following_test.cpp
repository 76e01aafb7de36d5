// What following processes rests on: mapped ranges, identities, described allocators, and perf maps.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <array>
#include <random>

#include "process/identity.h"
#include "sources/bpf/count/mappings.h"
#include "sources/bpf/plan/functions.h"
#include "symbols/perf_map.h"

namespace livebytes::test {
namespace {

using namespace std::literals;

std::uint64_t live_bytes(const Mappings& mappings, std::uint32_t site) {
  return mappings.counters(site).allocated_bytes - mappings.counters(site).freed_bytes;
}

TEST(Mappings, AgreeWithAModelOfEveryPage) {
  constexpr std::uint64_t kPage = 4096;
  constexpr std::uint32_t kSites = 4;
  std::mt19937 random(1);
  std::array<std::uint32_t, 80> pages{};
  pages.fill(LB_NO_SITE);
  Mappings mappings;
  for (std::uint64_t now = 2; now < 10000; now += 2) {
    enum { kMap, kMapUncounted, kUnmap, kMove };
    const auto call = random() % 4;
    lb_mapping_event event{.site = LB_NO_SITE, .moved = call == kMove, .entered_ns = now, .returned_ns = now + 1};
    if (call == kMap || call == kMove) event.site = random() % kSites;
    std::uint32_t owner = event.site;
    if (call == kUnmap || call == kMove) {
      event.old_start = random() % 64 * kPage;
      event.old_length = (1 + random() % 16) * kPage;
      if (pages.at(event.old_start / kPage) == LB_NO_SITE) owner = LB_NO_SITE;
      std::fill_n(&pages.at(event.old_start / kPage), event.old_length / kPage, LB_NO_SITE);
    }
    if (call != kUnmap) {
      event.start = random() % 64 * kPage;
      event.length = (1 + random() % 16) * kPage;
      std::fill_n(&pages.at(event.start / kPage), event.length / kPage, owner);
    }
    mappings.apply(event);

    decltype(pages) found{};
    found.fill(LB_NO_SITE);
    std::array<std::uint64_t, kSites> blocks{};
    for (const auto& [start, range] : mappings.ranges()) {
      std::fill_n(&found.at(start / kPage), (range.end - start) / kPage, range.site);
      blocks.at(range.site) += LB_COUNT_ONE;
    }
    ASSERT_EQ(found, pages) << now;
    for (std::uint32_t site = 0; site < kSites; ++site) {
      ASSERT_EQ(live_bytes(mappings, site), std::count(pages.begin(), pages.end(), site) * kPage) << now;
      ASSERT_EQ(mappings.counters(site).allocated_count - mappings.counters(site).freed_count, blocks.at(site)) << now;
    }
  }
}

TEST(Mappings, ACallReportedLateSparesWhatAnotherThreadMappedInItsPlace) {
  Mappings mappings;
  mappings.apply({.site = 1, .returned_ns = 1, .start = 100, .length = 10});
  mappings.apply({.site = 2, .returned_ns = 3, .start = 100, .length = 10});
  mappings.apply({.site = 3,
                  .moved = 1,
                  .entered_ns = 2,
                  .returned_ns = 4,
                  .old_start = 100,
                  .old_length = 10,
                  .start = 200,
                  .length = 30});
  EXPECT_EQ(live_bytes(mappings, 1), 0U);
  EXPECT_EQ(live_bytes(mappings, 2), 10U);
  EXPECT_EQ(live_bytes(mappings, 3), 30U);
}

std::string container_id() { return "0123456789ab" + std::string(52, 'c'); }

TEST(Identity, FindsTheContainerAndPodUnderEachRuntime) {
  const std::string id = container_id();
  const std::string uid = "12345678-9abc-def0-1234-56789abcdef0";
  const std::string slice = "kubepods-burstable-pod12345678_9abc_def0_1234_56789abcdef0.slice";
  const std::string cases[][3] = {
      {"0::/system.slice/docker-" + id + ".scope\n", id, ""},
      {"5:cpu,cpuacct:/docker/" + id + "\n0::/\n", id, ""},
      {"4:memory:/kubepods/burstable/pod" + uid + "/" + id, id, uid},
      {"0::/kubepods.slice/" + slice + "/cri-containerd-" + id + ".scope", id, uid},
      {"0::/machine.slice/libpod-" + id + ".scope/container", id, ""},
      {"0::/machine.slice/libpod-conmon-" + id + ".scope", "", ""},
      {"0::/user.slice/podman.service/" + id + "0", "", ""},
      {"", "", ""},
  };
  for (const auto& [cgroups, container, pod_uid] : cases) {
    EXPECT_EQ(parse_container(cgroups).container, container) << cgroups;
    EXPECT_EQ(parse_container(cgroups).pod_uid, pod_uid) << cgroups;
  }
}

TEST(Identity, MatchesTheStartOfAnIdOrAWholeName) {
  const std::string cgroups = "0::/web/docker-" + container_id() + ".scope\n";
  for (const char* wanted : {"0123", "web"}) EXPECT_TRUE(is_in_container(cgroups, wanted)) << wanted;
  for (const char* wanted : {"123", "we", ""}) EXPECT_FALSE(is_in_container(cgroups, wanted)) << wanted;
}

TEST(Identity, PrefersTheWorkersOwnRank) {
  EXPECT_EQ(parse_rank("SLURM_PROCID=1\0RANK=0\0"sv), 0);
  EXPECT_EQ(parse_rank("RANK=-1\0RANK_ID=x\0PMI_RANK=7"sv), 7);
  EXPECT_EQ(parse_rank("LOCAL_RANK=2\0RANK\0"sv), std::nullopt);
}

TEST(PoolFunction, TellsTheOperationFromTheArguments) {
  const auto array = parse_pool_function(" /opt/libpool.so : take( out, _, Count, size ) ");
  const auto resize = parse_pool_function("resize(ptr,size)");
  const auto release = parse_pool_function("release(_,ptr)");
  ASSERT_TRUE(array && resize && release);
  EXPECT_EQ(array->library, "libpool.so");
  EXPECT_EQ(array->symbol, "take");
  EXPECT_EQ(array->probe.operation, LB_OP_ALLOCATE);
  EXPECT_EQ(array->probe.flags, LB_PROBE_OUT_POINTER | LB_PROBE_THROWS);
  EXPECT_EQ(array->probe.pointer_argument, 0);
  EXPECT_EQ(array->probe.count_argument, 2);
  EXPECT_EQ(array->probe.size_argument, 3);
  EXPECT_EQ(resize->probe.operation, LB_OP_REALLOCATE);
  EXPECT_EQ(release->probe.operation, LB_OP_FREE);
  EXPECT_EQ(release->probe.pointer_argument, 1);
}

TEST(PoolFunction, RefusesWhatItCannotProbe) {
  for (const char* text : {"", "f", "f(size", "(size)", "lib:(size)", "f()", "f(out)", "f(count)", "f(bytes)",
                           "f(size,size)", "f(ptr,out,size)", "f(_,_,_,_,_,_,size)", "Pool::take(size)"}) {
    EXPECT_FALSE(parse_pool_function(text)) << text;
  }
}

TEST(PerfMap, FollowsAFileAsItGrows) {
  const int file = memfd_create("perf.map", MFD_CLOEXEC);
  PerfMap map{UniqueFd(file)};
  const auto append = [&](std::string_view text) {
    return write(file, text.data(), text.size()) == std::ssize(text) && map.refresh();
  };
  ASSERT_TRUE(append("100 20 first one\nnonsense\nffffffffffffffff 2 wraps\n0x200 0x10 sec"));
  EXPECT_EQ(map.name_at(0xff), "");
  EXPECT_EQ(map.name_at(0x11f), "first one");
  EXPECT_EQ(map.name_at(0x120), "");
  EXPECT_EQ(map.name_at(0x200), "");
  EXPECT_FALSE(map.refresh());
  ASSERT_TRUE(append("ond\n110 20 recompiled\n"));
  EXPECT_EQ(map.name_at(0x200), "second");
  EXPECT_EQ(map.name_at(0x100), "");
  EXPECT_EQ(map.name_at(0x110), "recompiled");
}

}  // namespace
}  // namespace livebytes::test
