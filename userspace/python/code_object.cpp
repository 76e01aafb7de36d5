#include "python/code_object.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxTextLength = 4096;

template <typename T>
T field_of(Bytes object, std::size_t offset) {
  ByteReader reader(object);
  reader.take(offset);
  return reader.read<T>();
}

// These bits follow those that tell whether it is interned, which a free-threaded 3.14 gives a whole byte.
std::uint32_t text_form(std::uint32_t state, const Interpreter& interpreter) {
  return state >> (interpreter.free_threaded && interpreter.minor >= 14 ? 8 : 2);
}

// 0 unless the letters follow the header.
std::uint32_t letter_bytes(std::uint32_t state, const Interpreter& interpreter) {
  const std::uint32_t width = text_form(state, interpreter) & 7;
  const bool is_compact = (text_form(state, interpreter) & 8) != 0;
  return is_compact && (width == 1 || width == 2 || width == 4) ? width : 0;
}

// Up to 3.9: pairs of steps in the code and in the line.
std::int64_t line_from_steps(const CodeObject& code, std::uint32_t offset) {
  std::int64_t line = code.first_line;
  std::uint64_t reached = 0;
  for (ByteReader reader(code.line_table); !reader.done();) {
    if ((reached += reader.read<std::uint8_t>()) > offset) break;
    line += reader.read<std::int8_t>();
  }
  return line;
}

// 3.10: pairs of a length of code and the step to its line.
std::int64_t line_from_runs(const CodeObject& code, std::uint32_t offset) {
  constexpr std::int8_t kNoLine = -128;
  std::int64_t line = code.first_line;
  std::uint64_t end = 0;
  for (ByteReader reader(code.line_table); !reader.done();) {
    end += reader.read<std::uint8_t>();
    const auto step = reader.read<std::int8_t>();
    if (step != kNoLine) line += step;
    if (offset < end) return step == kNoLine ? 0 : line;
  }
  return 0;
}

std::int64_t read_signed_step(ByteReader& reader) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 36; shift += 6) {
    const auto byte = reader.read<std::uint8_t>();
    value |= std::uint64_t{byte & 63U} << shift;
    if (!(byte & 64)) break;
  }
  return value & 1 ? -static_cast<std::int64_t>(value >> 1) : static_cast<std::int64_t>(value >> 1);
}

// From 3.11: entries whose first byte, alone, has its top bit set, and holds their form and length.
std::int64_t line_from_locations(const CodeObject& code, std::uint32_t offset) {
  enum Form { kSameLine = 10, kNoColumns = 13, kLong = 14, kNoLocation = 15 };
  std::int64_t line = code.first_line;
  std::uint64_t end = 0;
  for (ByteReader reader(code.line_table); !reader.done();) {
    const auto first = reader.read<std::uint8_t>();
    if (!(first & 0x80)) continue;
    const int form = first >> 3 & 15;
    if (form == kNoColumns || form == kLong) line += read_signed_step(reader);
    if (form >= kSameLine && form < kNoColumns) line += form - kSameLine;
    end += 2ULL * ((first & 7) + 1);
    if (offset < end) return form == kNoLocation ? 0 : line;
  }
  return 0;
}

struct Definition {
  std::size_t indent = 0;
  bool is_class = false;
  std::string_view name;  // empty if the line defines nothing
};

Definition definition_on(std::string_view line) {
  Definition definition{.indent = line.find_first_not_of(" \t")};
  line = trim(line);
  if (line.starts_with("async ")) take_field(line, ' ');
  const std::string_view keyword = take_field(line, ' ');
  definition.is_class = keyword == "class";
  if (keyword == "def" || definition.is_class) definition.name = trim(line.substr(0, line.find_first_of("(:")));
  return definition;
}

}  // namespace

std::uint64_t text_header_bytes(std::uint32_t state, const Interpreter& interpreter) {
  const bool is_ascii = (text_form(state, interpreter) & 16) != 0;
  return interpreter.layout.text_data + (is_ascii ? 0 : interpreter.minor >= 12 ? 16 : 24);
}

std::uint64_t text_bytes(std::uint64_t length, std::uint32_t state, const Interpreter& interpreter) {
  const std::uint32_t width = letter_bytes(state, interpreter);
  return width == 0 ? 0 : text_header_bytes(state, interpreter) + (length + 1) * width;
}

std::string decode_text(Bytes object, const Interpreter& interpreter) {
  const lb_python_layout& layout = interpreter.layout;
  const auto state = field_of<std::uint32_t>(object, layout.text_state);
  const std::uint32_t width = letter_bytes(state, interpreter);
  if (width == 0) return "";

  ByteReader reader(object);
  reader.take(text_header_bytes(state, interpreter));
  std::string text;
  std::uint64_t left = std::min(field_of<std::uint64_t>(object, layout.object_length), kMaxTextLength);
  for (; left != 0 && reader.rest().size() >= width; --left) {
    std::uint32_t letter = 0;
    std::memcpy(&letter, reader.take(width).data(), width);
    text += to_utf8(letter);
  }
  return text;
}

std::vector<std::uint8_t> decode_bytes(Bytes object, const Interpreter& interpreter) {
  ByteReader reader(object);
  reader.take(interpreter.layout.bytes_data);
  const auto length = field_of<std::uint64_t>(object, interpreter.layout.object_length);
  const Bytes data = reader.take(std::min<std::uint64_t>(length, reader.rest().size()));
  return {data.begin(), data.end()};
}

std::uint32_t line_at(const CodeObject& code, std::uint32_t position, int minor) {
  const std::int64_t line = minor < 10    ? line_from_steps(code, position)
                            : minor == 10 ? line_from_runs(code, position * 2)
                                          : line_from_locations(code, position);
  return line > 0 && line <= UINT32_MAX ? static_cast<std::uint32_t>(line) : 0;
}

std::string qualify_name(const std::string& name, std::uint32_t first_line, std::string_view source) {
  std::vector<Definition> around;
  for (std::uint32_t number = 1; !source.empty(); ++number) {
    const std::string_view line = take_field(source, '\n');
    const Definition definition = definition_on(line);
    // Any statement ends the definitions that are no less indented. A closing bracket may end a long signature.
    const bool is_statement = definition.indent != std::string_view::npos &&
                              std::string_view("#)]\r").find(line[definition.indent]) == std::string_view::npos;
    while (is_statement && !around.empty() && around.back().indent >= definition.indent) around.pop_back();
    if (definition.name.empty()) continue;
    // A function's first line is that of its first decorator.
    if (number >= first_line) {
      if (definition.name != name) break;
      std::string qualified;
      for (const Definition& outer : around) qualified.append(outer.name).append(outer.is_class ? "." : ".<locals>.");
      return qualified + name;
    }
    around.push_back(definition);
  }
  return name;
}

}  // namespace livebytes
