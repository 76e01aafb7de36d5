// Bounded reading of files, and opening them where their owner is not trusted.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/unique_fd.h"

namespace livebytes {

// Fails if the file holds more than `limit` bytes.
Result<std::string> read_file(const std::string& path, std::size_t limit);
// Reads exactly `size` bytes.
Status read_at(int fd, std::uint64_t offset, void* to, std::size_t size);

Status write_all(int fd, std::string_view bytes);

// These open only regular files: opening a FIFO can block, and opening a device can act on it.
Result<UniqueFd> open_regular_file(const std::string& path);
// Resolves `path`, its links and its ".." inside `root`, as a process confined there would.
Result<UniqueFd> open_regular_file_in(const std::string& root, const std::string& path);

// A file in memory, which has no path. `name` shows only in /proc.
Result<UniqueFd> make_memory_file(const char* name, std::string_view bytes = {});
Result<UniqueFd> duplicate(int fd);

// A path by which this process can reach an open file, even a deleted one.
std::string path_of_descriptor(int fd);

// The program that a shell would run for `name`.
std::optional<std::string> find_on_path(const std::string& name);

// The names in a folder that are numbers, as pids and tids are in /proc.
std::vector<int> numbered_entries(const std::string& folder);

}  // namespace livebytes
