// Pieces of JSON that several formats share.
#pragma once

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/output_file.h"
#include "base/text.h"
#include "model/warning.h"

namespace livebytes {

using Json = nlohmann::ordered_json;

inline Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(printable(text)); }

template <typename T>
Json value_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json seconds_or_null(std::optional<Duration> time) { return time ? Json(to_seconds(*time)) : Json(); }

// For a figure that is 0 where it is unknown.
inline Json number_or_null(std::uint64_t number) { return number == 0 ? Json() : Json(number); }

Json json_of(const std::vector<Warning>& warnings);

// Without its closing brace, so that members too large to hold in memory can follow.
std::string open_object(const Json& object);

// Adds a list to an open object, an item on each line. Items whose text is empty are left out.
template <typename Item, typename ToText>
void write_list(const ByteSink& sink, std::string_view key, const std::vector<Item>& items, ToText to_text) {
  sink(",\n\"" + std::string(key) + "\":[");
  std::string_view separator = "\n";
  for (const Item& item : items) {
    const std::string text = to_text(item);
    if (text.empty()) continue;
    sink(std::exchange(separator, ",\n"));
    sink(text);
  }
  sink("]");
}

}  // namespace livebytes
