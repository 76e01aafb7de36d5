#include "base/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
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
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (size <= 0) return std::nullopt;
  return Character{static_cast<char32_t>(code), static_cast<std::size_t>(size)};
}

bool is_control(char32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

// Direction marks, overrides and isolates, and the line and paragraph separators.
bool disturbs_layout(char32_t code) {
  return code == 0x061c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

// Removes the first character of non-empty text, and returns its columns.
std::size_t take_columns(std::string_view& text) {
  const std::optional<Character> next = decode(text);
  text.remove_prefix(next ? next->size : 1);
  return next ? utf8proc_charwidth(static_cast<utf8proc_int32_t>(next->code)) : 1;
}

// No-break spaces come with text pasted from a web page, and a BOM from each of several files that were joined.
constexpr std::array<std::string_view, 8> kBlanks{" ", "\t", "\n", "\v", "\f", "\r", "\u00a0", "\ufeff"};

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

std::string to_utf8(std::uint32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data())};
}

std::string_view trim(std::string_view text) {
  for (std::size_t size_before = 0; text.size() != size_before;) {
    size_before = text.size();
    for (const std::string_view blank : kBlanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

bool is_identifier(std::string_view text) {
  constexpr std::size_t kLongest = 32;
  return !text.empty() && text.size() <= kLongest &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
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
  while (!text.empty()) width += take_columns(text);
  return width;
}

std::string shorten(std::string_view text, std::size_t width) {
  constexpr std::string_view kGap = "...";
  const std::size_t whole = display_width(text);
  if (whole <= width) return std::string(text);
  if (width <= kGap.size()) return std::string(kGap.substr(0, width));

  // The end of a name or path says more than its start, so it gets more room.
  const std::size_t room = width - kGap.size();
  std::string_view tail = text;
  std::size_t head_size = 0;
  std::size_t head_columns = 0;
  for (std::size_t passed = 0; head_columns + whole - passed > room;) {
    passed += take_columns(tail);
    if (passed > room / 3) continue;
    head_size = text.size() - tail.size();
    head_columns = passed;
  }
  return fmt::format("{}{}{}", text.substr(0, head_size), kGap, tail);
}

}  // namespace livebytes
