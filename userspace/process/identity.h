// Where a process belongs: its container, its pod, and its rank in a training job.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace livebytes {

struct ContainerIdentity {
  std::string container;
  std::string pod_uid;
};

// From the text of /proc/PID/cgroup, of either cgroup version.
ContainerIdentity parse_container(std::string_view cgroups);
// `wanted` is the start of a container's id, or the name that runc gave its cgroup.
bool is_in_container(std::string_view cgroups, std::string_view wanted);
// From the text of /proc/PID/environ.
std::optional<int> parse_rank(std::string_view environment);

std::string read_cgroups(int id);
// Keeps nothing else of the environment.
std::optional<int> read_rank(int id);
// Whether it was started with a variable that begins so, as "NAME=value".
bool has_variable(int id, std::string_view start, std::string_view containing = "");

}  // namespace livebytes
