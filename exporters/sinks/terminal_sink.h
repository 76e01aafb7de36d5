// Prints a line or a report for each snapshot, or shows it on the live screen where a person is watching.
#pragma once

#include <termios.h>
#include <atomic>

#include "base/wakeup.h"
#include "exporters/screen/curses_window.h"
#include "exporters/screen/live_screen.h"
#include "exporters/terminal/progress.h"
#include "session/sink.h"

namespace livebytes {

class TerminalSink : public SnapshotSink {
 public:
  struct Options {
    TerminalOptions report;
    int fd = STDOUT_FILENO;
    // It is used only if standard input and `fd` are a terminal, and we are in its foreground.
    bool may_use_screen = false;
    // As after `| head`, when there is no other output to go on for.
    bool stops_when_reader_leaves = false;
  };

  TerminalSink(const Options& options, std::shared_ptr<Wakeup> stop_request);

  [[nodiscard]] WaitsFor waits_for() const override { return WaitsFor::kReader; }
  void take(const SnapshotRef& snapshot) override;
  bool finish(const SnapshotRef& last) override;
  void note_skipped(std::uint64_t snapshots) override { skipped_ += snapshots; }

  [[nodiscard]] int input_fd() const override { return window_ ? STDIN_FILENO : -1; }
  // Also follows the size of the window.
  void handle_input() override;
  [[nodiscard]] std::optional<Duration> waiting_since() const override {
    const Duration since = waiting_since_;
    return since == Duration() ? std::nullopt : std::optional(since);
  }
  void abandon() override { restore_keys(); }

 private:
  void open_screen();
  void restore_keys() const;
  void print(const std::string& report);
  void write(const std::string& text);
  void draw(bool repaints);
  [[nodiscard]] TerminalOptions fitted() const;

  const Options options_;
  const std::shared_ptr<Wakeup> stop_request_;
  const std::optional<termios> usual_keys_;  // set if the screen is to be used
  std::unique_ptr<CursesWindow> window_;     // null unless the screen is open
  LiveScreen screen_;
  Progress progress_;
  bool begun_ = false;
  SnapshotRef previous_;
  std::uint64_t skipped_ = 0;
  std::atomic<Duration> waiting_since_{};  // zero outside a write
};

// With the width and colours that suit what `fd` leads to.
TerminalOptions fitted_to(int fd, TerminalOptions options);

}  // namespace livebytes
