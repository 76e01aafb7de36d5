#include "cli/reporter.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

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

}  // namespace

Reporter::Reporter(TerminalOptions options, std::FILE* stream, bool may_use_screen)
    : options_(options), stream_(stream) {
  if (!may_use_screen || is_dumb_terminal() || measure_terminal() == 0 || tcgetpgrp(STDIN_FILENO) != getpgrp() ||
      tcgetattr(STDIN_FILENO, &saved_) != 0) {
    return;
  }
  termios keys = saved_;
  keys.c_lflag &= ~(ICANON | ECHO);
  // Reads never wait. And no Ctrl-Z, as a stopped tracer would leave its probes on and unwatched.
  keys.c_cc[VMIN] = keys.c_cc[VTIME] = 0;
  keys.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  screen_.emplace();
  write(kEnterScreen);
}

void Reporter::close_screen() {
  if (!screen_) return;
  screen_.reset();
  write(kLeaveScreen);
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_);
}

// Returns its height, or 0 if the stream is no terminal.
std::size_t Reporter::measure_terminal() {
  winsize window{};
  const bool terminal = ioctl(fileno(stream_), TIOCGWINSZ, &window) == 0;
  options_.width = window.ws_col;
  options_.color = terminal && !std::getenv("NO_COLOR") && !is_dumb_terminal();
  return window.ws_row;
}

void Reporter::write(const std::string& text) {
  reader_gone_ = (std::fputs(text.c_str(), stream_) < 0 || std::fflush(stream_) != 0) && errno == EPIPE;
}

void Reporter::draw() {
  const std::size_t height = measure_terminal();
  TerminalOptions options = options_;
  // The selection cannot be seen without it.
  options.color = true;
  const std::string lines = screen_->render(options, height);
  std::string text = "\x1b[H";
  for (std::string_view rest = lines; !rest.empty();) {
    text.append("\x1b[K").append(take_field(rest, '\n')).append(rest.empty() ? "" : "\n");
  }
  write(text + "\x1b[J");
}

void Reporter::begin(const std::shared_ptr<const Snapshot>& snapshot) {
  if (screen_) report(snapshot);
}

void Reporter::report(const std::shared_ptr<const Snapshot>& snapshot) {
  if (screen_) {
    screen_->show(snapshot);
    draw();
  } else {
    measure_terminal();
    write((previous_ ? "\n" : "") + render_report(*snapshot, previous_.get(), options_));
  }
  previous_ = snapshot;
}

int Reporter::keys_fd() const { return screen_ ? STDIN_FILENO : -1; }

void Reporter::handle_keys() {
  if (!screen_) return;
  std::array<char, 256> keys{};
  const ssize_t count = read(STDIN_FILENO, keys.data(), keys.size());
  quit_ |= count < 0 || !screen_->press({keys.data(), static_cast<std::size_t>(count)});
  draw();
}

}  // namespace livebytes
