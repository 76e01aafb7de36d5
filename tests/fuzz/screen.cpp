// Keys pressed on the live screen, while its size and its snapshot change.
#include "base/text.h"
#include "exporters/screen/live_screen.h"
#include "tests/fuzz/sound_recordings.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {

void screen(Bytes input) {
  constexpr std::uint8_t kResize = 0x10, kOtherSnapshot = 0x11, kAnyLetter = 0x12;
  constexpr int kMostSteps = 32;
  ByteReader reader(input);
  LiveScreen live({});
  std::size_t columns = 80, rows = 24;
  const auto show_another = [&] {
    live.show(sound_recordings().at(reader.read<std::uint8_t>() % sound_recordings().size()).end);
  };
  show_another();
  live.resize(columns, rows);
  for (int step = 0; step < kMostSteps && !reader.done(); ++step) {
    const auto byte = reader.read<std::uint8_t>();
    if (byte <= static_cast<std::uint8_t>(NamedKey::kBackTab)) {
      live.press(static_cast<NamedKey>(byte));
    } else if (byte == kResize) {
      columns = 1 + reader.read<std::uint8_t>();
      rows = 1 + reader.read<std::uint8_t>() % 64;
      live.resize(columns, rows);
    } else if (byte == kOtherSnapshot) {
      show_another();
    } else {
      live.press(byte == kAnyLetter ? reader.read<char32_t>() : char32_t{byte});
    }
    const std::vector<TextLine> lines = live.render();
    require(lines.size() == rows, "the screen is filled");
    for (const TextLine& line : lines) {
      const std::string shown = text_of(line);
      require(display_width(shown) <= columns && printable(shown) == shown, "a line fits, and is printable");
    }
  }
}

}  // namespace livebytes::fuzz
