#include "base/text_file.h"

#include <iconv.h>

#include "base/numbers.h"
#include "base/text.h"

namespace livebytes {
namespace {

std::string from_utf16(std::string bytes) {
  std::string text(bytes.size() * 2, '\0');
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return bytes;
  char* from = bytes.data();
  char* to = text.data();
  std::size_t left = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  // Bytes that are no UTF-16 are kept, so that their line is refused rather than dropped.
  return text.substr(0, text.size() - room) + std::string(from, left);
}

std::string to_plain_utf8(std::string_view bytes) {
  const bool wide = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  std::string text = wide ? from_utf16(std::string(bytes)) : std::string(bytes);
  // A BOM, a no-break space, the quotes of word processors, and line endings.
  constexpr std::pair<std::string_view, std::string_view> kReplacements[] = {
      {"\ufeff", ""},  {"\u00a0", " "}, {"\u201c", "\""}, {"\u201d", "\""},
      {"\u2018", "'"}, {"\u2019", "'"}, {"\r\n", "\n"},   {"\r", "\n"}};
  std::string plain;
  for (std::string_view rest = text; !rest.empty();) {
    std::pair<std::string_view, std::string_view> step{rest.substr(0, 1), rest.substr(0, 1)};
    for (const auto& replacement : kReplacements) {
      if (!rest.starts_with(replacement.first)) continue;
      step = replacement;
      break;
    }
    plain += step.second;
    rest.remove_prefix(step.first.size());
  }
  return plain;
}

}  // namespace

std::vector<TypedLine> typed_lines(std::string_view bytes) {
  const std::string text = to_plain_utf8(bytes);
  std::vector<TypedLine> lines;
  std::string_view rest = text;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = trim(take_field(rest, '\n'));
    if (!line.empty() && line.front() != '#' && line.front() != ';') lines.push_back({number, std::string(line)});
  }
  return lines;
}

}  // namespace livebytes
