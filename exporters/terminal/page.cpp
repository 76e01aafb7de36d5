#include "exporters/terminal/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

constexpr std::size_t kFrameIndent = 6;
// A longer name pushes its own place to the right, not that of every frame.
constexpr std::size_t kWidestAlignedName = 56;

}  // namespace

std::string padded(const std::string& text, std::size_t width) {
  return text + std::string(width - std::min(width, display_width(text)), ' ');
}

std::string percent(double share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return fmt::format("{:.{}f}%", share * 100, share > 0 && share < 0.0995 ? 1 : 0);
}

std::vector<Span> status_line(const Snapshot& snapshot) {
  double calls_per_second = 0;
  double slowdown = 0;
  const bool any_running = std::any_of(snapshot.processes.begin(), snapshot.processes.end(),
                                       [](const Process& process) { return !process.exit; });
  for (const Process& process : snapshot.processes) {
    if (process.exit && any_running) continue;
    calls_per_second += process.calls_per_second;
    slowdown = std::max(slowdown, process.slowdown);
  }
  const std::string slower = slowdown < 1 ? percent(slowdown) : fmt::format("{:.1f}x", 1 + slowdown);
  std::string lost;
  for (const auto& [count, noun] :
       {std::pair{snapshot.lost.blocks, "block"}, {snapshot.lost.stacks, "stack"}, {snapshot.lost.events, "event"}}) {
    if (count > 0) lost += (lost.empty() ? "LOST " : ", ") + counted(count, noun);
  }
  return {{fmt::format(
              "{} | {} calls/s | slowdown {}{}{} | {} | ", format_duration(snapshot.elapsed),
              format_count(std::llround(calls_per_second)), snapshot.processes.size() > 1 ? "up to " : "",
              slower.starts_with('<') ? "" : "~", slower,
              snapshot.sample_bytes == 0 ? "exact unless ~" : "sampled every " + format_bytes(snapshot.sample_bytes))},
          lost.empty() ? Span{"nothing lost"} : Span{lost, kRed}};
}

void Page::add_line(const std::vector<Span>& spans) {
  for (const auto& [text, style] : spans) {
    const bool styled = options_.color && !style.empty() && !text.empty();
    text_ += styled ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : text;
  }
  text_ += '\n';
}

void Page::add_warning(const std::string& subject, const Warning& warning) {
  add_line({{"warning: ", kYellow}, {subject + printable(warning.message)}});
  if (!warning.remedy.empty()) add_line({{"  remedy: ", kDim}, {printable(warning.remedy)}});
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

std::string format_figure(std::uint64_t bytes, bool estimated) { return (estimated ? "~" : "") + format_bytes(bytes); }

}  // namespace livebytes
