#include "symbols/perf_map.h"

#include <sys/stat.h>

#include <array>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/jit_frames.h"

namespace livebytes {
namespace {

std::optional<std::uint64_t> take_hex(std::string_view& line) {
  std::string_view field = take_field(line, ' ');
  if (field.starts_with("0x")) field.remove_prefix(2);
  return parse_number<std::uint64_t>(field, 16);
}

}  // namespace

// jcmd writes the whole map each time, into the same file.
bool PerfMap::was_rewritten() {
  struct stat status {};
  if (fstat(file_.get(), &status) != 0) return false;
  const decltype(changed_at_) changed_at{status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  if (std::exchange(changed_at_, changed_at) == changed_at || offset_ == 0) return false;
  std::string there(last_bytes_.size(), '\0');
  return !read_at(file_.get(), offset_ - there.size(), there.data(), there.size()) || there != last_bytes_ ||
         (language_ == Language::kJava && offset_ < kMaxPerfMapBytes);
}

bool PerfMap::refresh() {
  constexpr std::size_t kComparedBytes = 256;
  if (was_rewritten()) {
    offset_ = 0;
    unfinished_line_.clear();
    functions_.clear();
  }
  const std::uint64_t before = offset_;
  std::array<char, 16384> buffer;
  while (offset_ < kMaxPerfMapBytes) {
    const ssize_t count = pread(file_.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset_));
    if (count <= 0) break;
    offset_ += count;
    const std::string_view text(buffer.data(), count);
    last_bytes_ = text.substr(text.size() - std::min(text.size(), kComparedBytes));
    for (const char letter : text) {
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
  if (language_ == Language::kNative) language_ = language_of_jit_name(trim(line));
  functions_[*start] = {*start + *size, std::string(trim(line))};
}

std::string_view PerfMap::name_at(std::uint64_t address) const {
  const auto after = functions_.upper_bound(address);
  if (after == functions_.begin() || address >= std::prev(after)->second.end) return {};
  return std::prev(after)->second.name;
}

}  // namespace livebytes
