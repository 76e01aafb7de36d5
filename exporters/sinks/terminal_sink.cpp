#include "exporters/sinks/terminal_sink.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"

namespace livebytes {
namespace {

// The other screen buffer, with no cursor and no wrapping; and back.
constexpr const char* kEnterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr const char* kLeaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l";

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
    : options_(options), stop_request_(std::move(stop_request)), usual_keys_(keys_if_screen_can_be_used(options)) {}

void TerminalSink::open_screen() {
  termios keys = *usual_keys_;
  keys.c_lflag &= ~(ICANON | ECHO);
  // Reads never wait. And no Ctrl-Z, as a stopped tracer would leave its probes on and unwatched.
  keys.c_cc[VMIN] = keys.c_cc[VTIME] = 0;
  keys.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  screen_.emplace();
  write(kEnterScreen);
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

void TerminalSink::draw() {
  TerminalOptions shown = fitted_to(options_.fd, options_.report);
  // The selection cannot be seen without it.
  shown.color = true;
  const std::string lines = screen_->render(shown, size_of_terminal(options_.fd).ws_row);
  std::string text = "\x1b[H";
  for (std::string_view rest = lines; !rest.empty();) {
    text.append("\x1b[K").append(take_field(rest, '\n')).append(rest.empty() ? "" : "\n");
  }
  write(text + "\x1b[J");
}

void TerminalSink::print(const SnapshotRef& snapshot) {
  std::string text = previous_ ? "\n" : "";
  if (const std::uint64_t skipped = std::exchange(skipped_, 0); skipped != 0) {
    text += "(" + counted(skipped, "report") + " skipped, as the output was not being read)\n\n";
  }
  write(text + render_report(*snapshot, previous_.get(), fitted_to(options_.fd, options_.report)));
}

void TerminalSink::take(const SnapshotRef& snapshot) {
  const bool is_first = !std::exchange(begun_, true);
  if (is_first && usual_keys_) open_screen();
  // The first snapshot is too early to be worth printing.
  if (is_first && !screen_) return;
  screen_ ? screen_->show(snapshot) : print(snapshot);
  previous_ = snapshot;
}

bool TerminalSink::finish(const SnapshotRef& last) {
  if (screen_) {
    screen_.reset();
    skipped_ = 0;
    restore_keys();
    write(kLeaveScreen);
  }
  print(last);
  return true;
}

void TerminalSink::handle_input() {
  if (!screen_) return;
  std::array<char, 256> keys{};
  const ssize_t count = read(STDIN_FILENO, keys.data(), keys.size());
  const bool hung_up = count < 0 || !isatty(STDIN_FILENO);
  if (hung_up || !screen_->press({keys.data(), static_cast<std::size_t>(count)})) stop_request_->notify();
  draw();
}

}  // namespace livebytes
