// The text of a terminal report as it is written: styled lines and stacks.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "exporters/common/stack_outline.h"
#include "exporters/terminal/report.h"

namespace livebytes {

// SGR parameters.
using Style = std::string_view;
inline constexpr Style kPlain;
inline constexpr Style kBold = "1";
inline constexpr Style kDim = "2";
inline constexpr Style kRed = "31";
inline constexpr Style kGreen = "32";
inline constexpr Style kYellow = "33";

struct Span {
  std::string text;
  Style style = kPlain;
};

std::string padded(const std::string& text, std::size_t width);

std::string percent(double share);
// The time, the cost, and anything lost.
std::vector<Span> status_line(const Snapshot& snapshot);

// The options and every frame added must outlive it.
class Page {
 public:
  explicit Page(const TerminalOptions& options) : options_(options) {}

  // Only frames are cut to the width. Figures and warnings are left for the terminal to wrap.
  void add_line(const std::vector<Span>& spans);
  void add_warning(const std::string& subject, const Warning& warning);
  void add_frames(const Frames& frames, bool complete);
  std::string take() { return std::move(text_); }

 private:
  void add_frame(const OutlineLine& line, std::size_t name_width, Style style);

  const TerminalOptions& options_;
  FrameNames names_;
  std::string text_;
};

// With a "~" in front of an estimate.
std::string format_figure(std::uint64_t bytes, bool estimated);

}  // namespace livebytes
