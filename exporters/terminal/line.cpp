#include "exporters/terminal/line.h"

#include <algorithm>

#include "base/text.h"

namespace livebytes {

std::string text_of(const TextLine& line) {
  std::string text;
  for (const Span& span : line) text += span.text;
  return text;
}

std::string padded(const std::string& text, std::size_t width) {
  return text + std::string(width - std::min(width, display_width(text)), ' ');
}

TextLine cut_to(TextLine line, std::size_t width) {
  // Less of a span than this says nothing.
  constexpr std::size_t kLeastKept = 10;
  if (width == 0) return line;
  for (std::size_t index = 0; index < line.size(); ++index) {
    const std::size_t columns = display_width(line[index].text);
    if (columns > width) {
      line[index].text = width < kLeastKept && index != 0 ? "" : shorten(line[index].text, width);
      line.resize(index + 1);
    }
    width -= std::min(width, columns);
  }
  return line;
}

std::vector<TextLine> wrap_to(const TextLine& line, std::size_t width) {
  constexpr std::size_t kIndent = 2;
  if (width <= kIndent) return {line};
  std::vector<TextLine> lines(1);
  std::size_t column = 0;
  for (const Span& span : line) {
    lines.back().push_back({"", span.style});
    for (std::string_view rest = span.text; !rest.empty();) {
      // With the spaces before it.
      std::string_view word = rest.substr(0, rest.find(' ', rest.find_first_not_of(' ')));
      rest.remove_prefix(word.size());
      if (column > kIndent && column + display_width(word) > width) {
        word.remove_prefix(std::min(word.size(), word.find_first_not_of(' ')));
        if (word.empty()) break;
        lines.push_back({{std::string(kIndent, ' '), span.style}});
        column = kIndent;
      }
      const std::string shown = shorten(word, width - column);
      lines.back().back().text += shown;
      column += display_width(shown);
    }
  }
  return lines;
}

}  // namespace livebytes
