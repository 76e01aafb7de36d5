#include "process/identity.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/files.h"
#include "base/numbers.h"
#include "model/cgroup_path.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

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

}  // namespace

ContainerIdentity parse_container(std::string_view cgroups) {
  ContainerIdentity identity;
  for (const std::string_view folder : folders_of(cgroups)) {
    CgroupNames names = names_in_cgroup(folder);
    if (!names.container.empty()) identity.container = std::move(names.container);
    if (!names.pod_uid.empty()) identity.pod_uid = std::move(names.pod_uid);
  }
  return identity;
}

bool is_in_container(std::string_view cgroups, std::string_view wanted) {
  const std::vector<std::string_view> folders = folders_of(cgroups);
  return !wanted.empty() && std::any_of(folders.begin(), folders.end(), [&](std::string_view folder) {
    return folder == wanted || container_in_folder(folder).starts_with(wanted);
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
