// The live screen of `trace`: what its keys do, and how it is laid out. It touches no terminal.
#pragma once

#include <memory>

#include "exporters/screen/key.h"
#include "exporters/screen/listing.h"

namespace livebytes {

class LiveScreen {
 public:
  explicit LiveScreen(TerminalOptions options);

  // The rest need a snapshot to have been shown.
  void show(std::shared_ptr<const Snapshot> snapshot);
  void resize(std::size_t columns, std::size_t rows);
  // Returns false to quit.
  bool press(const Key& key);

  // One for each row of the terminal, and none wider.
  [[nodiscard]] std::vector<TextLine> render();

 private:
  // A place that the user has opened, and will come back to.
  struct Level {
    Place place;
    std::string search;
    std::size_t order = 0;
    std::optional<Place> selected;  // so that the selection follows its row as rows change places
    std::size_t index = 0;          // of that row
    std::size_t first_shown = 0;
  };

  void press_named(NamedKey key);
  void press_letter(char32_t letter);
  void edit_search(const Key& key);
  void move(std::ptrdiff_t rows);
  void open_selected();
  void open(const Place& place);
  void go_back();
  void change_tab(std::ptrdiff_t step);
  void arrange();

  [[nodiscard]] TextLine trail() const;
  [[nodiscard]] std::vector<TextLine> head() const;
  [[nodiscard]] TextLine tab_bar() const;
  [[nodiscard]] TextLine foot() const;
  void add_body(std::vector<TextLine>& lines, std::size_t count);

  TerminalOptions options_;
  std::size_t rows_ = 24;
  std::size_t body_rows_ = 1;  // when it was last drawn
  std::shared_ptr<const Snapshot> snapshot_;
  std::vector<Level> levels_{1};
  bool is_typing_ = false;
  // One of these two has the last level's contents.
  std::optional<Listing> listing_;
  std::vector<TextLine> text_;
  std::vector<Place> tabs_;
};

}  // namespace livebytes
