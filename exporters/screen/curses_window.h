// The whole terminal, through ncurses: lines go out, and keys come in.
#pragma once

#include <clocale>
#include <cstdio>
#include <memory>
#include <optional>

#include "base/error.h"
#include "exporters/screen/key.h"
#include "exporters/terminal/line.h"

struct screen;

namespace livebytes {

// There is at most one, and it is made, used and destroyed on one thread. Keys come from standard input.
class CursesWindow {
 public:
  static Result<std::unique_ptr<CursesWindow>> open(int fd, bool has_color);
  CursesWindow(const CursesWindow&) = delete;
  CursesWindow& operator=(const CursesWindow&) = delete;
  ~CursesWindow();

  // Follows a change of the terminal's size, and returns whether there was one.
  bool fit(std::size_t columns, std::size_t rows);
  [[nodiscard]] std::size_t columns() const;
  [[nodiscard]] std::size_t rows() const;

  // `repaints` also mends what others have written to the terminal.
  void draw(const std::vector<TextLine>& lines, bool repaints);
  // Unset if none is waiting.
  std::optional<Key> take_key();

 private:
  CursesWindow() = default;

  locale_t locale_ = nullptr;
  std::FILE* output_ = nullptr;
  screen* screen_ = nullptr;
  bool has_color_ = false;
};

}  // namespace livebytes
