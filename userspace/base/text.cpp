#include "base/text.h"

#include <fmt/core.h>

#include <array>
#include <optional>

namespace livebytes {
namespace {

struct Character {
  char32_t code;
  std::size_t size;
};

// The first character of non-empty text, unless its encoding is invalid.
std::optional<Character> decode(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return Character{lead, 1};
  if (lead < 0xc0 || lead >= 0xf8) return std::nullopt;
  const std::size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < size) return std::nullopt;
  char32_t code = lead & (0x7fU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 5> kSmallestOfSize{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kSmallestOfSize.at(size) || code > 0x10ffff || surrogate) return std::nullopt;
  return Character{code, size};
}

bool is_control(char32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

// Direction marks, overrides and isolates, and the line and paragraph separators.
bool disturbs_layout(char32_t code) {
  return code == 0x061c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// Every double-width character takes three bytes or more. wcwidth would be exact, but depends on the locale.
std::size_t columns_started_by(char byte) {
  if (continues_character(byte)) return 0;
  return static_cast<unsigned char>(byte) >= 0xe0 ? 2 : 1;
}

}  // namespace

std::string printable(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const std::optional<Character> next = decode(bytes);
    if (!next || (next->size == 1 && is_control(next->code))) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
    } else if (is_control(next->code) || disturbs_layout(next->code)) {
      text += fmt::format("\\u{:04x}", static_cast<unsigned>(next->code));
    } else {
      text += bytes.substr(0, next->size);
    }
    bytes.remove_prefix(next ? next->size : 1);
  }
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view base_name(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? path : path.substr(slash + 1);
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  for (const char byte : text) width += columns_started_by(byte);
  return width;
}

std::string shorten(std::string_view text, std::size_t width) {
  constexpr std::string_view kGap = "...";
  if (display_width(text) <= width) return std::string(text);
  if (width <= kGap.size()) return std::string(kGap.substr(0, width));

  // The end of a name or path says more than its start, so it gets more room.
  const std::size_t room = width - kGap.size();
  std::size_t used = 0;
  std::size_t head = 0;
  while (used + columns_started_by(text[head]) <= room / 3) used += columns_started_by(text[head++]);
  std::size_t tail = text.size();
  while (used + columns_started_by(text[tail - 1]) <= room) used += columns_started_by(text[--tail]);
  while (tail < text.size() && continues_character(text[tail])) ++tail;
  return fmt::format("{}{}{}", text.substr(0, head), kGap, text.substr(tail));
}

}  // namespace livebytes
