#include "exporters/terminal/page.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace livebytes {
namespace {

constexpr std::size_t kFrameIndent = 6;
// A longer name pushes its own place to the right, not that of every frame.
constexpr std::size_t kWidestAlignedName = 56;
// In a pipe or a file.
constexpr std::size_t kWidestRow = 160;

}  // namespace

void Page::add_row(TextLine line) {
  add_line(cut_to(std::move(line), options_.width == 0 ? kWidestRow : options_.width));
}

void Page::add_sentence(const TextLine& line) {
  if (options_.plain) return add_line(line);
  std::ranges::move(wrap_to(line, options_.width), std::back_inserter(lines_));
}

void Page::add_command(TextLine line, const std::string& purpose) {
  const std::string comment = "  # " + purpose;
  if (options_.width == 0 || display_width(text_of(line) + comment) <= options_.width) line.push_back({comment, kDim});
  add_line(std::move(line));
}

std::size_t Page::height() const {
  if (options_.width == 0) return lines_.size();
  std::size_t rows = 0;
  for (const TextLine& line : lines_)
    rows += (std::max<std::size_t>(display_width(text_of(line)), 1) - 1) / options_.width + 1;
  return rows;
}

std::string Page::text() const {
  std::string all;
  for (const TextLine& line : lines_) {
    for (const auto& [part, style] : line) {
      const bool styled = options_.color && style != kPlain && !part.empty();
      all += styled ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), part) : part;
    }
    all += '\n';
  }
  return all;
}

void Page::add_frames(const Frames& frames, bool complete, std::size_t most) {
  std::vector<OutlineLine> lines = (options_.all_frames ? list_frames : outline_frames)(frames, names_);
  // A headline with no call in it only repeats the place below it.
  if (!options_.plain && lines.size() > 1 && lines[0].text == lines[1].place) lines.erase(lines.begin());
  if (lines.size() > most) {
    // The program's own frame is the one to keep.
    const auto own = std::ranges::find(lines, OutlineLine::Kind::kProgram, &OutlineLine::kind);
    if (own != lines.end() && own - lines.begin() >= static_cast<std::ptrdiff_t>(most))
      lines.erase(lines.begin(), own + 1 - static_cast<std::ptrdiff_t>(std::min<std::size_t>(most, 2)));
    lines.resize(std::min(lines.size(), most));
  }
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

void add_selection(Page& page, const Snapshot& snapshot) {
  if (snapshot.selection.empty() || page.options().plain) return;
  page.add_sentence({{fmt::format("showing {}", fmt::join(snapshot.selection, "; ")), kYellow}});
}

void add_other_views(Page& page, const std::vector<std::string>& views) {
  if (views.empty()) return;
  page.add_sentence(
      {{fmt::format("other views: {}; --plain shows each with its stacks", fmt::join(views, ", ")), kDim}});
}

void add_remainder(Page& page, const std::string& what) {
  page.add_sentence(
      {{"... and " + what + (page.options().plain ? "; -o FILE.json lists them all" : "; --top 100 shows more"),
        kYellow}});
}

}  // namespace livebytes
