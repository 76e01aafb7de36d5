// The shared memory that a process has open, has mapped or can see: tmpfs files, memfds and System V segments.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "process/mounts.h"
#include "process/process_image.h"

namespace livebytes {

// For a file that is in no folder, from the name that the kernel gave it: "memfd:frame", "System V segment 12" or
// "shared anonymous memory".
std::string name_of_unlisted_file(std::string_view name, std::uint64_t inode);
std::string name_of_mapped_file(const Mapping& mapping);

struct SharedFile {
  std::string name;
  std::uint64_t bytes = 0;   // with what is in swap
  bool is_at_least = false;  // only the pages that the process maps could be counted
};

// A segment's device is 0, and its inode is its id with its namespace's.
using SharedFileId = std::pair<dev_t, std::uint64_t>;
using SharedFiles = std::map<SharedFileId, SharedFile>;

// From the text of /proc/sysvipc/shm: the bytes of each id.
std::map<std::uint64_t, std::uint64_t> parse_segments(std::string_view text);

class SharedFileReader {
 public:
  SharedFiles used_by(int tid);
  // All in the tmpfs mounts and the IPC namespace of the process that no earlier call has listed.
  SharedFiles seen_by(int tid);

  [[nodiscard]] bool has_left_files_out() const { return entries_left_ == 0; }

 private:
  const SharedFiles& segments_of(int tid);
  void add_mapped(int tid, SharedFiles& files);
  void add_folder(int folder, const std::string& path, dev_t device, int depth, SharedFiles& files);

  std::map<std::uint64_t, SharedFiles> segments_;   // by namespace
  std::set<std::pair<dev_t, std::string>> listed_;  // mounts by their root, and namespaces
  std::size_t entries_left_ = 200'000;
};

}  // namespace livebytes
