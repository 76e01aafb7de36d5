#include "process/identity.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/files.h"
#include "base/numbers.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

constexpr std::size_t kIdLength = 64;
constexpr std::size_t kUidLength = 36;
constexpr std::size_t kMaxCgroupBytes = 1 << 20;
constexpr std::size_t kMaxEnvironmentBytes = 8 << 20;

// In order of preference: torchrun's workers inherit their launcher's SLURM_PROCID.
constexpr std::array<std::string_view, 5> kRankVariables{"RANK", "RANK_ID", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                                         "SLURM_PROCID"};

template <typename Examine>
auto examine_environment(int id, Examine examine) {
  auto read = read_file(proc_path(id, "environ"), kMaxEnvironmentBytes);
  std::string text = read ? read.take() : "";
  const auto answer = examine(text);
  explicit_bzero(text.data(), text.size());
  return answer;
}

// The folders of every path, outermost first.
std::vector<std::string_view> folders_of(std::string_view cgroups) {
  std::vector<std::string_view> folders;
  while (!cgroups.empty()) {
    std::string_view path = take_field(cgroups, '\n');
    take_field(path, ':');
    take_field(path, ':');
    while (!path.empty()) folders.push_back(take_field(path, '/'));
  }
  return folders;
}

std::string_view container_in(std::string_view folder) {
  if (folder.ends_with(".scope")) folder.remove_suffix(std::strlen(".scope"));
  // conmon watches a container from outside it.
  if (folder.size() < kIdLength || folder.find("conmon") != std::string_view::npos) return {};
  const std::size_t before = folder.find_last_not_of("0123456789abcdef");
  const std::string_view id = before == std::string_view::npos ? folder : folder.substr(before + 1);
  return id.size() == kIdLength ? id : std::string_view();
}

std::string pod_in(std::string_view folder) {
  const std::size_t at = folder.starts_with("pod") ? 0 : folder.rfind("-pod");
  if (at == std::string_view::npos) return "";
  std::string uid(folder.substr(at + (at == 0 ? 3 : 4), kUidLength));
  std::replace(uid.begin(), uid.end(), '_', '-');
  uid.resize(std::min(uid.size(), uid.find_first_not_of("0123456789abcdef-")));
  // A static pod's is a bare hash.
  return uid.size() == kUidLength || uid.size() == 32 ? uid : "";
}

}  // namespace

ContainerIdentity parse_container(std::string_view cgroups) {
  ContainerIdentity identity;
  for (const std::string_view folder : folders_of(cgroups)) {
    if (const std::string_view id = container_in(folder); !id.empty()) identity.container = id;
    if (std::string uid = pod_in(folder); !uid.empty()) identity.pod_uid = std::move(uid);
  }
  return identity;
}

bool is_in_container(std::string_view cgroups, std::string_view wanted) {
  const std::vector<std::string_view> folders = folders_of(cgroups);
  return !wanted.empty() && std::any_of(folders.begin(), folders.end(), [&](std::string_view folder) {
    return folder == wanted || container_in(folder).starts_with(wanted);
  });
}

std::optional<int> parse_rank(std::string_view environment) {
  std::array<std::optional<int>, kRankVariables.size()> ranks;
  while (!environment.empty()) {
    std::string_view value = take_field(environment, '\0');
    const auto* variable = std::find(kRankVariables.begin(), kRankVariables.end(), take_field(value, '='));
    if (variable != kRankVariables.end()) ranks.at(variable - kRankVariables.begin()) = parse_number<int>(value);
  }
  for (const std::optional<int>& rank : ranks) {
    if (rank && *rank >= 0) return rank;
  }
  return std::nullopt;
}

std::string read_cgroups(int id) {
  auto text = read_file(proc_path(id, "cgroup"), kMaxCgroupBytes);
  return text ? text.take() : "";
}

std::optional<int> read_rank(int id) { return examine_environment(id, parse_rank); }

bool has_variable(int id, std::string_view start, std::string_view containing) {
  return examine_environment(id, [&](std::string_view environment) {
    while (!environment.empty()) {
      const std::string_view variable = take_field(environment, '\0');
      if (variable.starts_with(start) && variable.find(containing) != std::string_view::npos) return true;
    }
    return false;
  });
}

}  // namespace livebytes
