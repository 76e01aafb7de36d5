// Small operations on text, and the one way to make a target's bytes safe to show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace livebytes {

// Valid UTF-8 that is safe on a terminal. Stray bytes, control characters and the characters that reorder text or
// break lines are spelled out, as \x1b or \u202e.
std::string printable(std::string_view bytes);

// Empty for a number beyond Unicode.
std::string to_utf8(std::uint32_t code);

// Also removes no-break spaces and byte order marks.
std::string_view trim(std::string_view text);
// Whether it is a short word of a-z, 0-9 and _, which needs no escaping in any format.
bool is_identifier(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

// Changes only ASCII letters.
std::string lowercase(std::string_view text);
// The part of a path after its last slash.
std::string_view base_name(std::string_view path);

// The columns that printable text takes on a terminal.
std::size_t display_width(std::string_view text);
// Printable text cut to `width` columns, with "..." in place of its middle.
std::string shorten(std::string_view text, std::size_t width);

}  // namespace livebytes
