// Finds and reads a process's memory cgroup, of either version.
#pragma once

#include <string_view>

#include "model/owner.h"

namespace livebytes {

struct CgroupMount {
  bool is_version_1 = false;
  std::string cgroup;  // the one that is mounted, which in a container is not the root
  std::string folder;
};

// The mounts that can have the memory controller, from the text of /proc/PID/mountinfo.
std::vector<CgroupMount> parse_cgroup_mounts(std::string_view text);

struct CgroupFolder {
  std::string path;  // as /proc/PID/cgroup has it
  bool is_version_1 = false;
  std::string root;  // the file system's, which `folder` is within
  std::string folder;
};

// The path and version in the text of /proc/PID/cgroup.
std::optional<CgroupFolder> memory_line_of(std::string_view cgroups);

// Everything but its id, its lows and whether it holds the tracer. Unset if the folder has no account.
std::optional<Cgroup> read_cgroup(const CgroupFolder& folder);

struct MemoryLimit {
  CgroupFolder folder;
  std::uint64_t limit_bytes = 0;
  std::uint64_t usage_bytes = 0;  // less the file pages that would be dropped first
};

struct MemoryCgroups {
  CgroupFolder own;
  std::optional<MemoryLimit> limit;  // of its own and those above it, the one with least room
};

class CgroupFinder {
 public:
  // `proc` is where /proc is.
  explicit CgroupFinder(std::string proc = "/proc");

  // `cgroups` is the text of the process's /proc/PID/cgroup. One that our own mounts do not reach, as from a container,
  // is read through the process's.
  [[nodiscard]] std::optional<MemoryCgroups> find(std::string_view cgroups, int pid) const;
  [[nodiscard]] bool holds_tracer(std::string_view path) const;

 private:
  std::string proc_;
  std::vector<CgroupMount> mounts_;
  std::string own_path_;
};

}  // namespace livebytes
