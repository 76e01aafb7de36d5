// The top-like screen of `trace`: what it shows, and what its keys do. It touches no terminal.
#pragma once

#include <memory>
#include <optional>

#include "exporters/terminal/page.h"

namespace livebytes {

class LiveScreen {
 public:
  void show(std::shared_ptr<const Snapshot> snapshot);

  // Takes the bytes that were typed. Returns false to quit.
  bool press(std::string_view keys);

  // At most `height` lines, each ending in a newline.
  [[nodiscard]] std::string render(const TerminalOptions& options, std::size_t height) const;

 private:
  struct Row {
    const Stack* stack;
    std::int64_t change;
  };

  void arrange();
  void move(std::ptrdiff_t rows);
  [[nodiscard]] std::size_t selected_index() const;
  void add_heading(Page& page) const;
  void add_rows(Page& page, std::size_t count) const;
  [[nodiscard]] std::vector<Span> describe(const Row& row, bool selected, FrameNames& names) const;

  std::shared_ptr<const Snapshot> now_;
  std::shared_ptr<const Snapshot> previous_;
  std::vector<Row> rows_;
  std::size_t view_ = 0;  // among the snapshot's
  std::size_t order_ = 0;
  std::optional<StackId> selected_;  // so that the selection follows its stack as rows change places
  bool open_ = false;
  bool all_frames_ = false;
};

}  // namespace livebytes
