// Sizes, durations and counts as people write and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"

namespace livebytes {

// "4096", "512k", "512 KiB", "1.5G", in any case. Every unit is a power of 1024.
Result<std::uint64_t> parse_size(std::string_view text);
// "100ms", "90s", "1m30s", "1.5h", in any case. A bare number is seconds.
Result<Duration> parse_duration(std::string_view text);

// "512 B", "1.50 KiB", "37.2 MiB", "512 GiB".
std::string format_bytes(std::uint64_t bytes);
// "250ms", "1.5s", "42s", "2m05s", "3h20m", "2d04h".
std::string format_duration(Duration duration);
// "999", "12,345", "1.23M".
std::string format_count(std::uint64_t count);
// "1 block", "1,200 blocks".
std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural_ending = "s");

}  // namespace livebytes
