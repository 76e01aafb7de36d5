// Moves the fields of a row to and from SQLite's values.
#pragma once

#include <cmath>
#include <functional>

#include "recording/database.h"
#include "recording/schema.h"

namespace livebytes::recording {

// Gives `use` a field as SQLite holds it: null, an integer, a real or a text.
template <typename T>
void as_stored(const T& field, auto&& use) {
  if constexpr (kIsOptional<T>) {
    field ? as_stored(*field, use) : use(nullptr);
  } else if constexpr (std::is_same_v<T, std::string>) {
    constexpr std::size_t kLongestText = 256 << 10;
    use(std::string_view(field.data(), std::min(field.size(), kLongestText)));
  } else if constexpr (std::is_same_v<T, double>) {
    use(field);
  } else if constexpr (std::is_same_v<T, Duration>) {
    use(std::int64_t{field.count()});
  } else {
    use(static_cast<std::int64_t>(field));
  }
}

template <typename T>
const char* sql_type(const T& /*field*/) {
  if constexpr (kIsOptional<T>) {
    return sql_type(typename T::value_type{});
  } else {
    return std::is_same_v<T, std::string> ? "TEXT" : std::is_same_v<T, double> ? "REAL" : "INTEGER";
  }
}

inline void bind_value(sqlite3_stmt* to, int index, std::nullptr_t) { sqlite3_bind_null(to, index); }
inline void bind_value(sqlite3_stmt* to, int index, std::int64_t value) { sqlite3_bind_int64(to, index, value); }
inline void bind_value(sqlite3_stmt* to, int index, double value) { sqlite3_bind_double(to, index, value); }
inline void bind_value(sqlite3_stmt* to, int index, std::string_view value) {
  sqlite3_bind_text(to, index, value.data(), static_cast<int>(value.size()), SQLITE_STATIC);
}

// Stands for a row, so that telling whether it changed needs no copy of it.
std::uint64_t digest_of(auto& row) {
  std::uint64_t digest = 0;
  row.columns([&](const char* /*name*/, const auto& field, auto... /*since*/) {
    as_stored(field, [&](auto value) {
      std::uint64_t part = 0x6a09e667f3bcc908;
      if constexpr (!std::is_null_pointer_v<decltype(value)>) part = std::hash<decltype(value)>{}(value);
      digest = ((digest ^ part) + 1) * 0x9e3779b97f4a7c15;
      digest ^= digest >> 29;
    });
  });
  return digest;
}

template <typename T>
void load_value(sqlite3_stmt* from, int column, T& field) {
  if constexpr (kIsOptional<T>) {
    if (sqlite3_column_type(from, column) != SQLITE_NULL) load_value(from, column, field.emplace());
  } else if constexpr (std::is_same_v<T, std::string>) {
    field = column_text(from, column);
  } else if constexpr (std::is_same_v<T, double>) {
    // Bounded, like the times below, so that no later sum or conversion overflows.
    const double value = sqlite3_column_double(from, column);
    field = std::isfinite(value) ? std::clamp(value, -1e18, 1e18) : 0;
  } else if constexpr (std::is_same_v<T, Duration>) {
    constexpr std::int64_t kLongest = INT64_MAX / 2;
    field = Duration(std::clamp<std::int64_t>(sqlite3_column_int64(from, column), -kLongest, kLongest));
  } else {
    field = static_cast<T>(sqlite3_column_int64(from, column));
  }
}

}  // namespace livebytes::recording
