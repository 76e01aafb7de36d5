#include "exporters/terminal_page.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

constexpr std::size_t kFrameIndent = 6;
// A longer name pushes its own place to the right, not that of every frame.
constexpr std::size_t kWidestAlignedName = 56;

}  // namespace

std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural_ending) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : plural_ending);
}

std::string padded(const std::string& text, std::size_t width) {
  return text + std::string(width - std::min(width, display_width(text)), ' ');
}

std::string title_of(const Process& process) {
  constexpr std::size_t kShortId = 12;
  return fmt::format(
      "{} ({}{}{})", printable(process.comm), process.pid, process.rank ? fmt::format(", rank {}", *process.rank) : "",
      process.container.empty() ? "" : ", container " + printable(process.container.substr(0, kShortId)));
}

void Page::add_line(const std::vector<Span>& spans) {
  for (const auto& [text, style] : spans) {
    const bool styled = options_.color && !style.empty() && !text.empty();
    text_ += styled ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : text;
  }
  text_ += '\n';
}

void Page::add_frames(const Frames& frames, bool complete) {
  const std::vector<OutlineLine> lines = (options_.all_frames ? list_frames : outline_frames)(frames, names_);
  std::size_t name_width = 0;
  for (const OutlineLine& line : lines) {
    const std::size_t width = display_width(line.text);
    if (!line.place.empty() && width <= kWidestAlignedName) name_width = std::max(name_width, width);
  }
  Style emphasis = kBold;  // for the innermost frame of the program's own
  for (const OutlineLine& line : lines) {
    add_frame(line, name_width, line.kind == OutlineLine::Kind::kProgram ? std::exchange(emphasis, kPlain) : kDim);
  }
  if (lines.empty()) {
    add_frame({.text = std::string(kLostStackFrame)}, 0, kYellow);
  } else if (!complete) {
    add_frame({.text = fmt::format("{} its callers could not be read", kIncompleteFrame)}, 0, kYellow);
  }
}

void Page::add_frame(const OutlineLine& line, std::size_t name_width, Style style) {
  constexpr std::size_t kLeastRoom = 16;
  const std::size_t room =
      options_.width == 0 ? SIZE_MAX : std::max(options_.width, kFrameIndent + kLeastRoom) - kFrameIndent;
  const std::string place = line.place.empty() ? "" : "  " + shorten(line.place, room / 2 - 2);
  const std::size_t name_room = room - display_width(place);
  const std::string name = padded(shorten(line.text, name_room), place.empty() ? 0 : std::min(name_width, name_room));
  add_line({{std::string(kFrameIndent, ' ')}, {name, style}, {place, kDim}});
}

}  // namespace livebytes
