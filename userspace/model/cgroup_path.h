// What the path of a cgroup tells of the processes in it.
#pragma once

#include <string>
#include <string_view>

namespace livebytes {

// Each is empty where the path does not tell it.
struct CgroupNames {
  std::string container;  // its id
  std::string pod_uid;
  std::string unit;  // systemd's service or scope, unless that only stands for the container
};

// The innermost of each.
CgroupNames names_in_cgroup(std::string_view path);
// The id of the container that one folder of a path is named for, or nothing.
std::string_view container_in_folder(std::string_view folder);

}  // namespace livebytes
