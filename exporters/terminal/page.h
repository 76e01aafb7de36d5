// A terminal report as it is written: styled lines and stacks.
#pragma once

#include "exporters/common/stack_outline.h"
#include "exporters/terminal/figures.h"
#include "exporters/terminal/options.h"

namespace livebytes {

// The options and every frame added must outlive it.
class Page {
 public:
  explicit Page(const TerminalOptions& options) : options_(options) {}

  // It is left for the terminal to wrap.
  void add_line(TextLine line) { lines_.push_back(std::move(line)); }
  // It is cut to the width.
  void add_row(TextLine line);
  // It is wrapped between words, but for --plain.
  void add_sentence(const TextLine& line);
  // It is kept whole, to be pasted. Its purpose follows as a comment, if that fits.
  void add_command(TextLine line, const std::string& purpose);
  // Of a longer outline, `most` lines are kept.
  void add_frames(const Frames& frames, bool complete, std::size_t most = SIZE_MAX);

  [[nodiscard]] const TerminalOptions& options() const { return options_; }
  [[nodiscard]] const std::vector<TextLine>& lines() const { return lines_; }
  // The rows that it takes on the terminal.
  [[nodiscard]] std::size_t height() const;
  [[nodiscard]] std::string text() const;

 private:
  void add_frame(const OutlineLine& line, std::size_t name_width, Style style);

  const TerminalOptions& options_;
  FrameNames names_;
  std::vector<TextLine> lines_;
};

// How the snapshot was picked or narrowed, if it was.
void add_selection(Page& page, const Snapshot& snapshot);
// Each is a view and its figure.
void add_other_views(Page& page, const std::vector<std::string>& views);
// For what does not fit, such as "3 more findings".
void add_remainder(Page& page, const std::string& what);

}  // namespace livebytes
