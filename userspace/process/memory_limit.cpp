#include "process/memory_limit.h"

#include <algorithm>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxFileBytes = 64 << 10;
// Version 1 writes no limit as a number near 2^63.
constexpr std::uint64_t kNoLimit = 1ULL << 60;

struct Version {
  const char* mount;
  const char* limit;
  const char* usage;
  std::string_view droppable;
};

constexpr Version kVersion1{"/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes",
                            "total_inactive_file"};
constexpr Version kVersion2{"/sys/fs/cgroup", "/memory.max", "/memory.current", "inactive_file"};

// A container may have put anything in a cgroup file's place.
Result<std::string> read_setting(const std::string& root, const std::string& path) {
  const UniqueFd file = LB_TRY(open_regular_file_in(root, path));
  return read_file(path_of_descriptor(file.get()), kMaxFileBytes);
}

std::optional<MemoryLimit> limit_of(const std::string& root, const std::string& folder, const Version& version) {
  const auto read_number = [&](const std::string& path) {
    const auto text = read_setting(root, path);
    return text ? parse_number<std::uint64_t>(trim(*text)) : std::nullopt;
  };
  const auto limit = read_number(folder + version.limit);
  if (!limit || *limit >= kNoLimit) return std::nullopt;
  std::uint64_t usage = read_number(folder + version.usage).value_or(0);
  const auto statistics = read_setting(root, folder + "/memory.stat");
  for (std::string_view rest = statistics ? std::string_view(*statistics) : ""; !rest.empty();) {
    std::string_view line = take_field(rest, '\n');
    if (take_field(line, ' ') == version.droppable)
      usage -= std::min(usage, parse_number<std::uint64_t>(line).value_or(0));
  }
  return MemoryLimit{*limit, std::min(usage, *limit), folder};
}

}  // namespace

std::optional<MemoryLimit> read_memory_limit(std::string_view cgroups, const std::string& root) {
  const auto room_in = [](const MemoryLimit& limit) { return limit.limit_bytes - limit.usage_bytes; };
  std::optional<MemoryLimit> tightest;
  while (!cgroups.empty()) {
    std::string_view path = take_field(cgroups, '\n');
    take_field(path, ':');
    const std::string_view controllers = take_field(path, ':');
    // A cgroup outside our own cgroup namespace has no folder here.
    if ((!controllers.empty() && controllers != "memory") || !path.starts_with('/') || path.starts_with("/.."))
      continue;
    const Version& version = controllers.empty() ? kVersion2 : kVersion1;
    for (bool more = true; more; path = path.substr(0, path.rfind('/'))) {
      const auto limit = limit_of(root, std::string(version.mount).append(path), version);
      if (limit && (!tightest || room_in(*limit) < room_in(*tightest))) tightest = limit;
      more = path.size() > 1;
    }
  }
  return tightest;
}

std::optional<MemoryLimit> read_container_limit(std::string_view cgroups, const std::string& root) {
  if (cgroups.find(":/..") == std::string_view::npos) return std::nullopt;
  auto limit = read_memory_limit("0::/\n1:memory:/", root);
  // Every container sees its own cgroup at the same folder.
  if (limit) limit->cgroup = cgroups;
  return limit;
}

}  // namespace livebytes
