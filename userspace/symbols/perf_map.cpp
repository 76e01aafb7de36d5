#include "symbols/perf_map.h"

#include <array>

#include "base/numbers.h"
#include "base/text.h"
#include "symbols/demangle.h"

namespace livebytes {
namespace {

std::optional<std::uint64_t> take_hex(std::string_view& line) {
  std::string_view field = take_field(line, ' ');
  if (field.starts_with("0x")) field.remove_prefix(2);
  return parse_number<std::uint64_t>(field, 16);
}

}  // namespace

bool PerfMap::refresh() {
  const std::uint64_t before = offset_;
  std::array<char, 16384> buffer;
  while (offset_ < kMaxPerfMapBytes) {
    const ssize_t count = pread(file_.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset_));
    if (count <= 0) break;
    offset_ += count;
    for (const char letter : std::string_view(buffer.data(), count)) {
      if (letter == '\n') {
        add_line(std::exchange(unfinished_line_, {}));
      } else if (unfinished_line_.size() < kMaxNameLength) {
        unfinished_line_ += letter;
      }
    }
  }
  return offset_ != before;
}

void PerfMap::add_line(std::string_view line) {
  const auto start = take_hex(line);
  const auto size = take_hex(line);
  if (!start || !size || *start + *size <= *start) return;
  // New code replaces whatever lay at its addresses.
  auto first = functions_.lower_bound(*start);
  if (first != functions_.begin() && std::prev(first)->second.end > *start) --first;
  functions_.erase(first, functions_.lower_bound(*start + *size));
  functions_[*start] = {*start + *size, std::string(trim(line))};
}

std::string_view PerfMap::name_at(std::uint64_t address) const {
  const auto after = functions_.upper_bound(address);
  if (after == functions_.begin() || address >= std::prev(after)->second.end) return {};
  return std::prev(after)->second.name;
}

}  // namespace livebytes
