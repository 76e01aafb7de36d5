#include "exporters/screen/curses_window.h"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <span>

// Its macros take names such as move and erase.
#define NCURSES_NOMACROS
#include <curses.h>

namespace livebytes {
namespace {

constexpr int kEscapeDelayMs = 25;

constexpr auto kNamedKeys = std::to_array<std::pair<wint_t, NamedKey>>({
    {KEY_UP, NamedKey::kUp},
    {KEY_DOWN, NamedKey::kDown},
    {KEY_LEFT, NamedKey::kLeft},
    {KEY_RIGHT, NamedKey::kRight},
    {KEY_PPAGE, NamedKey::kPageUp},
    {KEY_NPAGE, NamedKey::kPageDown},
    {KEY_HOME, NamedKey::kHome},
    {KEY_END, NamedKey::kEnd},
    {KEY_ENTER, NamedKey::kEnter},
    {KEY_BACKSPACE, NamedKey::kBackspace},
    {KEY_BTAB, NamedKey::kBackTab},
});
constexpr auto kControlKeys = std::to_array<std::pair<wint_t, NamedKey>>({
    {'\n', NamedKey::kEnter},
    {'\r', NamedKey::kEnter},
    {'\t', NamedKey::kTab},
    {0x1b, NamedKey::kEscape},
    {'\b', NamedKey::kBackspace},
    {0x7f, NamedKey::kBackspace},
});
// Each has the colour pair of its position, counted from 1.
constexpr auto kColors =
    std::to_array<std::pair<Style, short>>({{kRed, COLOR_RED}, {kGreen, COLOR_GREEN}, {kYellow, COLOR_YELLOW}});

attr_t attributes_of(Style style, bool has_color) {
  const auto* color = std::ranges::find(kColors, style, &std::pair<Style, short>::first);
  if (color != kColors.end()) return has_color ? COLOR_PAIR(static_cast<int>(color - kColors.begin()) + 1) : A_NORMAL;
  return style == kBold ? A_BOLD : style == kDim ? A_DIM : style == kInverse ? A_REVERSE : A_NORMAL;
}

// ncurses takes these where they have no handler, but the session reads its signals from a descriptor.
SCREEN* start_without_handlers(std::FILE* output) {
  constexpr std::array kTaken{SIGINT, SIGTERM, SIGTSTP, SIGWINCH};
  std::array<struct sigaction, kTaken.size()> before{};
  for (std::size_t index = 0; index < kTaken.size(); ++index) sigaction(kTaken.at(index), nullptr, &before.at(index));
  SCREEN* started = newterm(nullptr, output, stdin);
  // Root on a server often lacks the description of its user's terminal, and nearly all can act as an xterm.
  if (started == nullptr) started = newterm("xterm", output, stdin);
  for (std::size_t index = 0; index < kTaken.size(); ++index) sigaction(kTaken.at(index), &before.at(index), nullptr);
  return started;
}

}  // namespace

Result<std::unique_ptr<CursesWindow>> CursesWindow::open(int fd, bool has_color) {
  std::unique_ptr<CursesWindow> window(new CursesWindow);
  // All of livebytes' text is UTF-8. The locale is this thread's alone.
  window->locale_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (window->locale_ != nullptr) uselocale(window->locale_);
  window->output_ = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
  if (window->output_ == nullptr) return Error::from_errno(errno, "open the terminal");
  window->screen_ = start_without_handlers(window->output_);
  if (window->screen_ == nullptr)
    return Error("there is no description of this terminal").with_hint("install ncurses-base");
  cbreak();
  noecho();
  // No Ctrl-Z, as a stopped tracer would leave its probes on and unwatched.
  if (termios keys{}; tcgetattr(STDIN_FILENO, &keys) == 0) {
    keys.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  }
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeDelayMs);
  typeahead(-1);
  curs_set(0);
  window->has_color_ = has_color && has_colors() && start_color() == OK && use_default_colors() == OK;
  for (std::size_t index = 0; window->has_color_ && index < kColors.size(); ++index)
    init_pair(static_cast<short>(index + 1), kColors.at(index).second, -1);
  return window;
}

CursesWindow::~CursesWindow() {
  if (screen_ != nullptr) {
    flushinp();
    endwin();
    delscreen(screen_);
  }
  if (output_ != nullptr) static_cast<void>(std::fclose(output_));
  if (locale_ == nullptr) return;
  uselocale(LC_GLOBAL_LOCALE);
  freelocale(locale_);
}

bool CursesWindow::fit(std::size_t new_columns, std::size_t new_rows) {
  if (new_columns == 0 || new_rows == 0 || (new_columns == columns() && new_rows == rows())) return false;
  return resize_term(static_cast<int>(new_rows), static_cast<int>(new_columns)) == OK;
}

std::size_t CursesWindow::columns() const { return getmaxx(stdscr); }
std::size_t CursesWindow::rows() const { return getmaxy(stdscr); }

void CursesWindow::draw(const std::vector<TextLine>& lines, bool repaints) {
  werase(stdscr);
  for (std::size_t row = 0; row < lines.size(); ++row) {
    wmove(stdscr, static_cast<int>(row), 0);
    for (const auto& [text, style] : lines[row]) {
      wattrset(stdscr, static_cast<int>(attributes_of(style, has_color_)));
      waddstr(stdscr, text.c_str());
    }
  }
  if (repaints) clearok(curscr, true);
  wrefresh(stdscr);
}

std::optional<Key> CursesWindow::take_key() {
  wint_t code = 0;
  for (int kind = wget_wch(stdscr, &code); kind != ERR; kind = wget_wch(stdscr, &code)) {
    const std::span<const std::pair<wint_t, NamedKey>> names =
        kind == KEY_CODE_YES ? std::span<const std::pair<wint_t, NamedKey>>(kNamedKeys) : kControlKeys;
    if (const auto named = std::ranges::find(names, code, &std::pair<wint_t, NamedKey>::first); named != names.end())
      return named->second;
    if (kind != KEY_CODE_YES && code >= ' ') return static_cast<char32_t>(code);
  }
  return std::nullopt;
}

}  // namespace livebytes
