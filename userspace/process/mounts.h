// The mounts that a process sees.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace livebytes {

inline constexpr std::size_t kMaxMountinfoBytes = 16 << 20;

struct Mount {
  dev_t device = 0;
  std::string root;    // the folder or file of its file system that is mounted
  std::string folder;  // where
  std::string type;
  std::string options;  // the file system's own
};

// From the text of /proc/PID/mountinfo. Lines that make no sense are passed over.
std::vector<Mount> parse_mounts(std::string_view text);
// None if they cannot be read.
std::vector<Mount> read_mounts(int id);

}  // namespace livebytes
