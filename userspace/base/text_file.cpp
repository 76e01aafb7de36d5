#include "base/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace livebytes {
namespace {

// PowerShell saves files so.
Result<std::string> from_utf16(std::string bytes) {
  std::string text(bytes.size() * 2, '\0');
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return Error::from_errno(errno, "read UTF-16");
  char* from = bytes.data();
  char* to = text.data();
  std::size_t left = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  if (trim({from, left}).empty()) return text.substr(0, text.size() - room);
  return Error("it begins as UTF-16, but is not from byte " + std::to_string(bytes.size() - left) + " on")
      .with_hint("save it as UTF-8");
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

}  // namespace

Result<std::vector<TypedLine>> typed_lines(std::string_view bytes) {
  std::string text(bytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = LB_TRY(from_utf16(text));
  std::vector<TypedLine> lines;
  std::string_view rest = text;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = trim(take_line(rest));
    if (!line.empty() && line.front() != '#' && line.front() != ';') lines.push_back({number, std::string(line)});
  }
  return lines;
}

std::string_view without_comment(std::string_view text) {
  return trim(text.substr(0, std::min({text.find(" #"), text.find("\t#"), text.find("\u00a0#")})));
}

}  // namespace livebytes
