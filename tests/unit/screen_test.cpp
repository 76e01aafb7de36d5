// The live screen, without a terminal.
#include "base/text.h"
#include "exporters/screen/live_screen.h"
#include "made_up_node.h"

namespace livebytes::test {
namespace {

std::string selected_row(LiveScreen& screen) {
  for (const TextLine& line : screen.render()) {
    if (line.size() == 1 && line[0].style == kInverse && line[0].text.size() > 20) return line[0].text;
  }
  return "";
}

TEST(LiveScreens, FillTheTerminalExactlyWhateverIsPressed) {
  std::mt19937_64 random(21);
  for (int round = 0; round < 10; ++round) {
    LiveScreen screen({});
    std::size_t columns = 80, rows = 24;
    for (int step = 0; step < 150; ++step) {
      if (step % 50 == 0) screen.show(std::make_shared<Snapshot>(random_node(random)));
      if (random() % 10 == 0) std::tie(columns, rows) = std::pair(1 + random() % 150, 1 + random() % 50);
      screen.resize(columns, rows);
      const std::u32string letters = U"jkvsaf?/x語";
      const auto named = static_cast<NamedKey>(random() % (static_cast<unsigned>(NamedKey::kBackTab) + 1));
      ASSERT_TRUE(screen.press(random() % 3 == 0   ? Key(letters[random() % letters.size()])
                               : random() % 3 == 0 ? NamedKey::kEnter
                                                   : named));
      const std::vector<TextLine> lines = screen.render();
      ASSERT_EQ(lines.size(), rows);
      for (const TextLine& line : lines) {
        ASSERT_LE(display_width(text_of(line)), columns) << text_of(line);
        ASSERT_EQ(printable(text_of(line)), text_of(line));
      }
    }
  }
}

TEST(LiveScreens, KeepTheSelectionOnItsRowAsRowsChangePlaces) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 2000, 1, frames({"large"}));
  add_stack(snapshot, 1000, 1, frames({"growing"}));
  LiveScreen screen({});
  screen.show(std::make_shared<Snapshot>(finished(snapshot)));
  screen.resize(100, 24);
  screen.press(NamedKey::kEnter);
  screen.press(NamedKey::kDown);
  snapshot.stacks[1].live_bytes = 3000;
  screen.show(std::make_shared<Snapshot>(finished(snapshot)));
  EXPECT_TRUE(contains(selected_row(screen), "growing"));
  screen.press(NamedKey::kDown);
  EXPECT_TRUE(contains(selected_row(screen), "large"));
}

TEST(LiveScreens, TakeQAsALetterOnlyWhileSearching) {
  LiveScreen screen({});
  screen.show(std::make_shared<Snapshot>(server_snapshot()));
  screen.press(U'/');
  EXPECT_TRUE(screen.press(U'q'));
  screen.press(NamedKey::kEscape);
  EXPECT_TRUE(contains(selected_row(screen), "server (4242)"));
  EXPECT_FALSE(screen.press(U'q'));
}

}  // namespace
}  // namespace livebytes::test
