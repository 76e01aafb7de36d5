// Splitting text into fields, and reading whole numbers from them.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace livebytes {

// Unset unless all of `text` is a number that fits.
template <typename T>
std::optional<T> parse_number(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// Removes and returns what comes before the first `separator`, or everything if there is none.
inline std::string_view take_field(std::string_view& text, char separator) {
  const std::size_t end = text.find(separator);
  const std::string_view field = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return field;
}

// Unlike std::abs, it is defined for every value.
constexpr std::uint64_t magnitude_of(std::int64_t change) {
  return change < 0 ? -static_cast<std::uint64_t>(change) : static_cast<std::uint64_t>(change);
}

}  // namespace livebytes
