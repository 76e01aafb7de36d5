// Shows each snapshot of a trace: on a live screen where a person is watching, else as a table after the last.
#pragma once

#include <termios.h>

#include <cstdio>

#include "exporters/terminal/live_screen.h"

namespace livebytes {

class Reporter {
 public:
  // The screen is used only if standard input and the stream are a terminal, and we are in its foreground.
  Reporter(TerminalOptions options, std::FILE* stream, bool may_use_screen);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter() { close_screen(); }

  // The first snapshot is too early to print.
  void begin(const std::shared_ptr<const Snapshot>& snapshot);
  void report(const std::shared_ptr<const Snapshot>& snapshot);
  // Gives the terminal back, so that later reports are printed.
  void close_screen();

  // Readable when there are keys to handle; or -1.
  [[nodiscard]] int keys_fd() const;
  // Also redraws, in case the window has changed size.
  void handle_keys();
  [[nodiscard]] bool quit() const { return quit_; }
  // As after `| head`.
  [[nodiscard]] bool reader_gone() const { return reader_gone_; }

 private:
  std::size_t measure_terminal();
  void write(const std::string& text);
  void draw();

  TerminalOptions options_;
  std::FILE* stream_;
  std::shared_ptr<const Snapshot> previous_;
  std::optional<LiveScreen> screen_;
  termios saved_{};
  bool quit_ = false;
  bool reader_gone_ = false;
};

}  // namespace livebytes
