// Any bytes on their way to a terminal, and as each kind of value that people type.
#include "base/text.h"

#include "base/text_file.h"
#include "base/units.h"
#include "exporters/http/server.h"
#include "exporters/terminal/line.h"
#include "recording/reader.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {

void text(Bytes input) {
  ByteReader reader(input);
  const std::size_t width = 3 + reader.read<std::uint8_t>();
  const std::string_view raw = as_text(reader.rest());

  const std::string shown = printable(raw);
  require(std::ranges::none_of(shown, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }),
          "printable text has no control character");
  require(printable(shown) == shown, "printable text stays as it is");
  const std::string cut = shorten(shown, width);
  require(display_width(cut) <= width && printable(cut) == cut, "shortened text fits, and has whole characters");
  const TextLine line{{shown}, {cut, kBold}};
  require(display_width(text_of(cut_to(line, width))) <= width, "a cut line fits");
  for (const TextLine& part : wrap_to(line, width))
    require(display_width(text_of(part)) <= width, "each part of a wrapped line fits");

  if (const auto lines = typed_lines(raw)) {
    for (const TypedLine& typed : *lines)
      require(!typed.text.empty() && trim(typed.text) == typed.text, "a typed line is trimmed");
  }
  if (const auto size = parse_size(raw)) format_bytes(*size);
  if (const auto moment = parse_moment(raw)) require(moment->time >= Duration(), "a time is not negative");
  (void)check_listen_address(std::string(raw));
}

}  // namespace livebytes::fuzz
