#include "exporters/sinks/terminal_sink.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "base/units.h"
#include "exporters/terminal/summary.h"

namespace livebytes {
namespace {

bool is_dumb_terminal() {
  const char* kind = std::getenv("TERM");
  return !kind || kind == std::string_view("dumb");
}

// Zero if it is no terminal.
winsize size_of_terminal(int fd) {
  winsize size{};
  ioctl(fd, TIOCGWINSZ, &size);
  return size;
}

std::optional<termios> keys_if_screen_can_be_used(const TerminalSink::Options& options) {
  termios keys{};
  const bool usable = options.may_use_screen && !is_dumb_terminal() && size_of_terminal(options.fd).ws_row != 0 &&
                      tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &keys) == 0;
  return usable ? std::optional(keys) : std::nullopt;
}

}  // namespace

TerminalOptions fitted_to(int fd, TerminalOptions options) {
  options.width = size_of_terminal(fd).ws_col;
  options.color = isatty(fd) && !std::getenv("NO_COLOR") && !is_dumb_terminal();
  return options;
}

TerminalSink::TerminalSink(const Options& options, std::shared_ptr<Wakeup> stop_request)
    : options_(options),
      stop_request_(std::move(stop_request)),
      usual_keys_(keys_if_screen_can_be_used(options)),
      screen_(options.report) {}

TerminalOptions TerminalSink::fitted() const { return fitted_to(options_.fd, options_.report); }

void TerminalSink::open_screen() {
  let_log_drain();
  auto window = CursesWindow::open(options_.fd, fitted().color);
  if (!window) return log_line("there is no live screen: " + window.error().text());
  window_ = window.take();
}

void TerminalSink::restore_keys() const {
  if (!usual_keys_) return;
  tcflush(STDIN_FILENO, TCIFLUSH);
  tcsetattr(STDIN_FILENO, TCSANOW, &*usual_keys_);
}

void TerminalSink::write(const std::string& text) {
  let_log_drain();
  Status written;
  // In small pieces, so that a slow reader can be told from none.
  for (std::size_t at = 0; written && at < text.size(); at += PIPE_BUF) {
    waiting_since_ = monotonic_now();
    written = write_all(options_.fd, std::string_view(text).substr(at, PIPE_BUF));
  }
  waiting_since_ = Duration();
  if (!written && written.error().code() == EPIPE && options_.stops_when_reader_leaves) stop_request_->notify();
}

void TerminalSink::draw(bool repaints) {
  screen_.resize(window_->columns(), window_->rows());
  const std::vector<TextLine> lines = screen_.render();
  waiting_since_ = monotonic_now();
  window_->draw(lines, repaints);
  waiting_since_ = Duration();
}

void TerminalSink::print(const std::string& report) {
  const std::uint64_t skipped = std::exchange(skipped_, 0);
  write((skipped == 0 ? "" : "(" + counted(skipped, "report") + " skipped, as the output was not being read)\n\n") +
        report);
}

void TerminalSink::take(const SnapshotRef& snapshot) {
  const bool is_first = !std::exchange(begun_, true);
  if (is_first && usual_keys_) open_screen();
  if (window_) {
    screen_.show(snapshot);
    // A message on standard error may have landed on it.
    draw(true);
  } else if (is_first) {
    return;  // it is too early to be worth printing
  } else if (options_.report.plain) {
    if (previous_) write("\n");
    print(render_report(*snapshot, previous_.get(), fitted()));
  } else {
    print(progress_.render(*snapshot, previous_.get(), fitted()));
  }
  previous_ = snapshot;
}

bool TerminalSink::finish(const SnapshotRef& last) {
  if (window_) {
    skipped_ = 0;
    waiting_since_ = monotonic_now();
    window_.reset();
  }
  if (previous_) write("\n");
  print(render_report(*last, previous_.get(), fitted()));
  return true;
}

void TerminalSink::handle_input() {
  if (!window_) return;
  const winsize size = size_of_terminal(options_.fd);
  const bool was_resized = window_->fit(size.ws_col, size.ws_row);
  bool was_pressed = false, goes_on = isatty(STDIN_FILENO) != 0;
  while (const auto key = goes_on ? window_->take_key() : std::nullopt) {
    was_pressed = true;
    goes_on = screen_.press(*key);
  }
  if (!goes_on) stop_request_->notify();
  if (was_resized || was_pressed) draw(was_resized);
}

}  // namespace livebytes
