// What is kept of a Python code object, decoded from copies of the target's memory.
#pragma once

#include <string>
#include <vector>

#include "base/byte_reader.h"
#include "python/interpreter.h"

namespace livebytes {

struct CodeObject {
  std::string name;
  std::string file;
  std::uint32_t first_line = 0;
  std::vector<std::uint8_t> line_table;
};

// Of a str with this state. The second is the whole object's size, or 0 if its letters lie elsewhere.
std::uint64_t text_header_bytes(std::uint32_t state, const Interpreter& interpreter);
std::uint64_t text_bytes(std::uint64_t length, std::uint32_t state, const Interpreter& interpreter);

// From the bytes of a str object, as UTF-8. Empty if it is not laid out as the compiler's strings are.
std::string decode_text(Bytes object, const Interpreter& interpreter);
// From the bytes of a bytes object; as much of it as was copied.
std::vector<std::uint8_t> decode_bytes(Bytes object, const Interpreter& interpreter);

// The line of a frame's position, or 0 if it has none. A position counts bytes, but in 3.10 instructions.
std::uint32_t line_at(const CodeObject& code, std::uint32_t position, int minor);

// Before 3.11 a code object has only its bare name. This adds the classes and functions around it in its source,
// unless the source does not define that name at that line.
std::string qualify_name(const std::string& name, std::uint32_t first_line, std::string_view source);

}  // namespace livebytes
