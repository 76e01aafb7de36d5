// Writes output files whole or not at all, private to the user who ran the program.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace livebytes {

// Tells whether write_private_file can be expected to work, and leaves nothing behind.
Status check_writable(const std::string& path);

// Replaces `path` in one step with a file of mode 0600, which under sudo belongs to the user who ran sudo.
// Refuses to replace anything but a regular file.
Status write_private_file(const std::string& path, std::string_view bytes);

// "20270102T101444.727Z", which sorts as the times do.
std::string time_for_file_name(std::chrono::system_clock::time_point time);
bool is_time_for_file_name(std::string_view text);

// Takes the next piece of an output.
using ByteSink = std::function<void(std::string_view)>;

// The same, for contents that are too large to hold in memory.
Status stream_private_file(const std::string& path, const std::function<void(const ByteSink&)>& produce);

}  // namespace livebytes
