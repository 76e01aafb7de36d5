// Tables with a row for each value of an enum, whose last value is kCount.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace livebytes {

// For a static_assert: each value has a named row, at its own position.
template <typename Row, std::size_t kRows>
consteval bool covers_its_enum(const std::array<Row, kRows>& rows) {
  for (std::size_t index = 0; index < kRows; ++index) {
    if (static_cast<std::size_t>(rows[index].value) != index || rows[index].name.empty()) return false;
  }
  return kRows == static_cast<std::size_t>(decltype(Row::value)::kCount);
}

template <typename Row, std::size_t kRows>
std::optional<decltype(Row::value)> value_named(const std::array<Row, kRows>& rows, std::string_view name) {
  for (const Row& row : rows) {
    if (row.name == name) return row.value;
  }
  return std::nullopt;
}

}  // namespace livebytes
