#include "process/memory_cgroup.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "process/mounts.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxSettingBytes = 64 << 10;
// Version 1 writes no limit as a number near 2^63. Below this, sums cannot overflow either.
constexpr std::uint64_t kNoLimit = 1ULL << 60;

bool lists_memory(std::string_view controllers) {
  while (!controllers.empty()) {
    if (take_field(controllers, ',') == "memory") return true;
  }
  return false;
}

// The way down from one cgroup to another: empty, or such as "/pod/job". One outside our cgroup namespace starts "/..".
std::optional<std::string_view> way_down(std::string_view above, std::string_view path) {
  if (above == path) return "";
  if (above == "/") above = "";
  if (!path.starts_with(above)) return std::nullopt;
  path.remove_prefix(above.size());
  if (!path.starts_with('/') || path == "/.." || path.starts_with("/../")) return std::nullopt;
  return path;
}

// A container may have put anything in a cgroup file's place.
std::optional<std::string> read_setting(const CgroupFolder& cgroup, std::string_view name) {
  const auto file = open_regular_file_in(cgroup.root, fmt::format("{}/{}", cgroup.folder, name));
  auto text = file ? read_file(path_of_descriptor(file->get()), kMaxSettingBytes) : file.error();
  return text ? std::optional(text.take()) : std::nullopt;
}

std::optional<std::uint64_t> bytes_in(std::string_view text) {
  const auto bytes = parse_number<std::uint64_t>(trim(text));
  return bytes < kNoLimit ? bytes : std::nullopt;
}

std::optional<std::uint64_t> read_bytes(const CgroupFolder& cgroup, std::string_view name) {
  return bytes_in(read_setting(cgroup, name).value_or(""));
}

std::optional<std::uint64_t> read_limit(const CgroupFolder& cgroup) {
  return read_bytes(cgroup, cgroup.is_version_1 ? "memory.limit_in_bytes" : "memory.max");
}

std::uint64_t read_usage(const CgroupFolder& cgroup) {
  return read_bytes(cgroup, cgroup.is_version_1 ? "memory.usage_in_bytes" : "memory.current").value_or(0);
}

using Statistics = std::map<std::string, std::uint64_t, std::less<>>;

Statistics read_statistics(const CgroupFolder& cgroup) {
  Statistics statistics;
  const std::string text = read_setting(cgroup, "memory.stat").value_or("");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_field(rest, '\n');
    const std::string_view name = take_field(line, ' ');
    statistics.emplace(name, bytes_in(line).value_or(0));
  }
  return statistics;
}

// Only the figures named total_ take in the cgroups below.
void divide_version_1(const CgroupFolder& folder, Statistics& statistics, Cgroup& cgroup) {
  Charge& parts = cgroup.parts;
  parts[ChargePart::kAnonymous] = statistics["total_rss"];
  parts[ChargePart::kShared] = statistics["total_shmem"];
  parts[ChargePart::kCache] = statistics["total_cache"];
  parts[ChargePart::kKernel] = read_bytes(folder, "memory.kmem.usage_in_bytes").value_or(0);
  parts[ChargePart::kSocket] = read_bytes(folder, "memory.kmem.tcp.usage_in_bytes").value_or(0);
  cgroup.usage_bytes += parts[ChargePart::kSocket];
  cgroup.swapped_bytes = statistics["total_swap"];
}

void divide_version_2(const CgroupFolder& folder, Statistics& statistics, Cgroup& cgroup) {
  Charge& parts = cgroup.parts;
  parts[ChargePart::kAnonymous] = statistics["anon"];
  parts[ChargePart::kShared] = statistics["shmem"];
  parts[ChargePart::kCache] = statistics["file"];
  // Older kernels give only the parts of their own memory.
  parts[ChargePart::kKernel] = statistics.contains("kernel") ? statistics["kernel"]
                                                             : statistics["slab"] + statistics["kernel_stack"] +
                                                                   statistics["pagetables"] + statistics["percpu"];
  parts[ChargePart::kSocket] = statistics["sock"];
  cgroup.reclaimable_bytes = statistics["slab_reclaimable"];
  cgroup.swapped_bytes = read_bytes(folder, "memory.swap.current").value_or(0);
}

// The cgroup and those above it, as far up as the mount shows them.
std::vector<CgroupFolder> folders_up_from(const CgroupFolder& cgroup, const CgroupMount& mount,
                                          const std::string& root) {
  constexpr std::size_t kDeepest = 64;
  std::optional<std::string_view> way = way_down(mount.cgroup, cgroup.path);
  std::vector<CgroupFolder> folders;
  while (way && mount.is_version_1 == cgroup.is_version_1 && folders.size() < kDeepest) {
    const std::string path =
        mount.cgroup == "/" && !way->empty() ? std::string(*way) : mount.cgroup + std::string(*way);
    folders.push_back({path, cgroup.is_version_1, root, mount.folder + std::string(*way)});
    if (way->empty()) break;
    way = way->substr(0, way->rfind('/'));
  }
  // A cgroup that has gone must not pass for the one above it.
  if (!folders.empty() && !open_regular_file_in(root, folders.front().folder + "/cgroup.procs")) return {};
  // In version 2, one that was not given the memory controller is charged to the nearest that was.
  folders.erase(folders.begin(), std::ranges::find_if(folders, [&](const CgroupFolder& folder) {
                  return static_cast<bool>(open_regular_file_in(root, folder.folder + "/memory.stat"));
                }));
  return folders;
}

std::optional<MemoryCgroups> find_through(const CgroupFolder& cgroup, const std::vector<CgroupMount>& mounts,
                                          const std::string& root) {
  for (const CgroupMount& mount : mounts) {
    const std::vector<CgroupFolder> folders = folders_up_from(cgroup, mount, root);
    if (folders.empty()) continue;
    MemoryCgroups found{folders.front()};
    for (const CgroupFolder& folder : folders) {
      const auto limit = read_limit(folder);
      if (!limit) continue;
      const std::uint64_t usage = read_usage(folder);
      const std::uint64_t droppable =
          read_statistics(folder)[folder.is_version_1 ? "total_inactive_file" : "inactive_file"];
      const std::uint64_t used = std::min(usage - std::min(usage, droppable), *limit);
      if (!found.limit || *limit - used < found.limit->limit_bytes - found.limit->usage_bytes)
        found.limit = {folder, *limit, used};
    }
    return found;
  }
  return std::nullopt;
}

std::string text_or_nothing(const std::string& path, std::size_t limit) {
  auto text = read_file(path, limit);
  return text ? text.take() : "";
}

}  // namespace

// With both versions mounted, the memory controller is on version 1 if that has a line for it.
std::optional<CgroupFolder> memory_line_of(std::string_view cgroups) {
  std::optional<CgroupFolder> found;
  while (!cgroups.empty()) {
    std::string_view path = take_field(cgroups, '\n');
    take_field(path, ':');
    const std::string_view controllers = take_field(path, ':');
    if (!path.starts_with('/')) continue;
    if (lists_memory(controllers)) return CgroupFolder{std::string(path), true};
    if (controllers.empty()) found = CgroupFolder{std::string(path), false};
  }
  return found;
}

std::vector<CgroupMount> parse_cgroup_mounts(std::string_view text) {
  constexpr std::size_t kMostMounts = 16;
  std::vector<CgroupMount> mounts;
  for (Mount& mount : parse_mounts(text)) {
    if (mounts.size() < kMostMounts &&
        (mount.type == "cgroup2" || (mount.type == "cgroup" && lists_memory(mount.options))))
      mounts.push_back({mount.type == "cgroup", std::move(mount.root), std::move(mount.folder)});
  }
  // The one that shows most comes first.
  std::ranges::stable_sort(mounts, {}, [](const CgroupMount& mount) { return mount.cgroup.size(); });
  return mounts;
}

std::optional<Cgroup> read_cgroup(const CgroupFolder& folder) {
  Statistics statistics = read_statistics(folder);
  if (statistics.empty()) return std::nullopt;
  Cgroup cgroup{.path = folder.path, .limit_bytes = read_limit(folder), .usage_bytes = read_usage(folder)};
  (folder.is_version_1 ? divide_version_1 : divide_version_2)(folder, statistics, cgroup);
  Charge& parts = cgroup.parts;
  parts[ChargePart::kCache] -= std::min(parts[ChargePart::kCache], parts[ChargePart::kShared]);
  cgroup.reclaimable_bytes += parts[ChargePart::kCache];
  // The statistics can lag behind the usage, and the root has no usage of its own.
  cgroup.usage_bytes = std::max(cgroup.usage_bytes, total_of(parts));
  parts[ChargePart::kOther] = cgroup.usage_bytes - total_of(parts);
  return cgroup;
}

CgroupFinder::CgroupFinder(std::string proc)
    : proc_(std::move(proc)),
      mounts_(parse_cgroup_mounts(text_or_nothing(proc_ + "/self/mountinfo", kMaxMountinfoBytes))),
      own_path_(
          memory_line_of(text_or_nothing(proc_ + "/self/cgroup", kMaxSettingBytes)).value_or(CgroupFolder()).path) {}

std::optional<MemoryCgroups> CgroupFinder::find(std::string_view cgroups, int pid) const {
  const auto cgroup = memory_line_of(cgroups);
  if (!cgroup) return std::nullopt;
  if (auto found = find_through(*cgroup, mounts_, proc_ + "/self/root")) return found;
  const std::string theirs = text_or_nothing(fmt::format("{}/{}/mountinfo", proc_, pid), kMaxMountinfoBytes);
  return find_through(*cgroup, parse_cgroup_mounts(theirs), fmt::format("{}/{}/root", proc_, pid));
}

bool CgroupFinder::holds_tracer(std::string_view path) const {
  return way_down(path, own_path_) || path.ends_with("/..");
}

}  // namespace livebytes
