// What is copied from a Python process: line tables of every version, strings, and source files.
#include "python/code_object.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {

void python(Bytes input) {
  ByteReader reader(input);
  const auto position = reader.read<std::uint16_t>();
  CodeObject code{.first_line = reader.read<std::uint32_t>()};
  const Bytes rest = reader.rest();
  code.line_table.assign(rest.begin(), rest.end());
  for (const int minor : {8, 10, 11, 14}) line_at(code, position, minor);

  // From 3.13 the target publishes these offsets itself, so they are no more trusted than the objects.
  Interpreter interpreter{.minor = 7 + position % 9, .free_threaded = position % 2 == 0};
  lb_python_layout& layout = interpreter.layout;
  for (__u16* offset : {&layout.object_length, &layout.text_state, &layout.text_data, &layout.bytes_data}) {
    *offset = reader.read<std::uint8_t>();
  }
  require(decode_text(reader.rest(), interpreter).size() <= 4 * input.size(), "text is made only of what was copied");
  require(decode_bytes(reader.rest(), interpreter).size() <= input.size(), "bytes are only those that were copied");
  require(qualify_name("step", position % 16, as_text(rest)).ends_with("step"), "a qualified name ends with the name");
}

}  // namespace livebytes::fuzz
