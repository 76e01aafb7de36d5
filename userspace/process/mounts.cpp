#include "process/mounts.h"

#include <sys/sysmacros.h>

#include "base/files.h"
#include "base/numbers.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

// mountinfo writes a space, tab, newline or backslash as three octal digits.
std::string without_octal_escapes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto code =
        text.size() >= 4 && text[0] == '\\' ? parse_number<std::uint8_t>(text.substr(1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text[0];
    text.remove_prefix(code ? 4 : 1);
  }
  return plain;
}

}  // namespace

std::vector<Mount> parse_mounts(std::string_view text) {
  constexpr std::string_view kSeparator = " - ";
  std::vector<Mount> mounts;
  while (!text.empty()) {
    std::string_view line = take_field(text, '\n');
    const std::size_t separator = line.find(kSeparator);
    if (separator == std::string_view::npos) continue;
    std::string_view about = line.substr(separator + kSeparator.size());
    Mount& mount = mounts.emplace_back(Mount{.type = std::string(take_field(about, ' '))});
    take_field(about, ' ');
    mount.options = about;
    for (int field = 0; field < 2; ++field) take_field(line, ' ');
    const unsigned major_number = parse_number<unsigned>(take_field(line, ':')).value_or(0);
    mount.device = makedev(major_number, parse_number<unsigned>(take_field(line, ' ')).value_or(0));
    mount.root = without_octal_escapes(take_field(line, ' '));
    mount.folder = without_octal_escapes(take_field(line, ' '));
  }
  return mounts;
}

std::vector<Mount> read_mounts(int id) {
  const auto text = read_file(proc_path(id, "mountinfo"), kMaxMountinfoBytes);
  return text ? parse_mounts(*text) : std::vector<Mount>();
}

}  // namespace livebytes
