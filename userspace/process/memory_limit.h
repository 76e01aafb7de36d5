// The memory limit that a process runs under, of either cgroup version.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace livebytes {

struct MemoryLimit {
  std::uint64_t limit_bytes = 0;
  std::uint64_t usage_bytes = 0;  // less the file pages that would be dropped first
  std::string cgroup;             // the same for all processes under this limit
};

// Of the process's cgroup and those above it, the one with least room. `cgroups` is the text of /proc/PID/cgroup.
std::optional<MemoryLimit> read_memory_limit(std::string_view cgroups, const std::string& root = "/");

// For a container whose cgroup lies outside our cgroup namespace: its limit as it sees it itself, under `root`.
std::optional<MemoryLimit> read_container_limit(std::string_view cgroups, const std::string& root);

}  // namespace livebytes
