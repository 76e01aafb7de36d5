// A line of styled text, and the ways to fit it to a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace livebytes {

// Each value is its SGR parameter.
enum class Style : std::uint8_t { kPlain = 0, kBold = 1, kDim = 2, kInverse = 7, kRed = 31, kGreen = 32, kYellow = 33 };
using enum Style;

struct Span {
  std::string text;  // printable
  Style style = kPlain;
};

using TextLine = std::vector<Span>;

std::string text_of(const TextLine& line);
std::string padded(const std::string& text, std::size_t width);

// Shortens its last spans until it fits. A width of 0 is no limit.
TextLine cut_to(TextLine line, std::size_t width);
// Breaks it between words, and indents all but the first part.
std::vector<TextLine> wrap_to(const TextLine& line, std::size_t width);

}  // namespace livebytes
