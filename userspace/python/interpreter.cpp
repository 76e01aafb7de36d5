#include "python/interpreter.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

namespace livebytes {
namespace {

template <typename Layout>
struct OffsetIn {
  int minor;
  __u16 Layout::*field;
  __u16 offset;
};
using FieldOffset = OffsetIn<lb_python_layout>;

constexpr FieldOffset kFields[] = {
#define FIELD(minor, name, offset) {minor, &lb_python_layout::name, offset},
#define HEAP_FIELD(minor, name, offset)
#include "python/layouts.inc"
#undef FIELD
#undef HEAP_FIELD
};

constexpr OffsetIn<HeapLayout> kHeapFields[] = {
#define FIELD(minor, name, offset)
#define HEAP_FIELD(minor, name, offset) {minor, &HeapLayout::name, offset},
#include "python/layouts.inc"
#undef FIELD
#undef HEAP_FIELD
};

constexpr int kFirstPublishing = 13;
constexpr int kNewestKnown = kFields[std::size(kFields) - 1].minor;

// Each was added in this version. From 3.11 on, Py_Version tells.
constexpr std::pair<std::string_view, int> kVersionMarks[] = {
    {"PyModule_AddObjectRef", 10}, {"PyFrame_GetCode", 9}, {"PyCode_NewWithPosOnlyArgs", 8}, {"_PyRuntime", 7}};

// In the source, each of these calls PyObject_Malloc.
constexpr std::string_view kAllocatingFunctions[] = {"PyUnicode_New", "PyFloat_FromDouble"};

constexpr std::string_view kEval = "_PyEval_EvalFrameDefault";

using Symbols = std::map<std::string, CodeRange, std::less<>>;

Symbols python_symbols(const ElfFile& file) {
  Symbols symbols;
  // The plan reports a symbol table that cannot be read.
  (void)for_each_symbol(file, [&](const Symbol& symbol) {
    if (symbol.global && (symbol.name.starts_with("Py") || symbol.name.starts_with("_Py")) && symbols.size() < 65536) {
      symbols.emplace(symbol.name, CodeRange{symbol.address, symbol.address + symbol.size});
    }
  });
  return symbols;
}

int minor_version(const ElfFile& file, const Symbols& symbols) {
  if (const auto version = symbols.find("Py_Version"); version != symbols.end()) {
    const auto bytes = file.read_memory(version->second.start, 4);
    return bytes.size() == 4 && bytes[3] == 3 ? bytes[2] : 0;
  }
  for (const auto& [name, minor] : kVersionMarks) {
    if (symbols.contains(name)) return minor;
  }
  return 0;
}

Status read_published_offsets(const ElfFile& file, Interpreter& interpreter) {
  constexpr std::uint64_t kTableBytes = 4096;
  const auto table = file.read_memory(interpreter.runtime, kTableBytes);
  const auto word_at = [&](std::size_t offset) {
    ByteReader reader(table);
    reader.take(offset);
    return reader.read<std::uint64_t>();
  };
  if (table.size() < 8 || std::memcmp(table.data(), "xdebugpy", 8) != 0) return Error("it publishes no offsets");
  interpreter.free_threaded = word_at(16) != 0;
  for (const FieldOffset& known : kFields) {
    if (known.minor != std::min(interpreter.minor, kNewestKnown)) continue;
    if (word_at(known.offset) > UINT16_MAX) return Error("its table of offsets has an unknown layout");
    interpreter.layout.*known.field = static_cast<__u16>(word_at(known.offset));
  }
  return {};
}

// A table that was laid out anew would hardly give offsets that stand in these relations.
bool is_plausible(const lb_python& python) {
  const lb_python_layout& at = python.layout;
  return python.frame_bytes < LB_PYTHON_OBJECT_BYTES && python.code_bytes < LB_PYTHON_OBJECT_BYTES &&
         at.code_name == at.code_file + 8 && at.text_state == at.object_length + 16 && at.text_data > at.text_state &&
         at.bytes_data > at.object_length && at.frame_previous != at.frame_code && at.thread_id != at.thread_frame;
}

// All that PyGC_Collect calls is the collector, but for the public functions that put an exception aside.
std::vector<CodeRange> find_collector(CodeIndex& code, const Symbols& symbols) {
  const auto collect = symbols.find("PyGC_Collect");
  if (collect == symbols.end()) return {};
  std::vector<CodeRange> collector;
  for (const CodeRange part : code.parts_of(collect->second)) {
    const auto instructions = code.code_of(part);
    for (const Instruction& instruction : instructions ? *instructions : std::span<const Instruction>()) {
      const bool leaves = instruction.flow == Flow::kCall || instruction.flow == Flow::kJump;
      const auto callee = leaves && instruction.target ? code.function_at(*instruction.target) : std::nullopt;
      const auto is_public = [&](const auto& symbol) {
        return symbol.second.start == callee->start && !symbol.first.starts_with("_PyGC_Collect");
      };
      if (callee && callee->start == *instruction.target && std::ranges::none_of(symbols, is_public))
        collector.push_back(*callee);
    }
  }
  return collector;
}

bool has_inlined_allocator(CodeIndex& code, const Symbols& symbols) {
  const auto allocator = symbols.find("PyObject_Malloc");
  if (allocator == symbols.end()) return true;
  return !std::all_of(std::begin(kAllocatingFunctions), std::end(kAllocatingFunctions), [&](std::string_view name) {
    const auto function = symbols.find(name);
    return function != symbols.end() && code.calls(function->second, allocator->second.start);
  });
}

Result<std::optional<Interpreter>> identify(const ElfFile& file, const Symbols& symbols) {
  if (!symbols.contains("PyEval_EvalFrameEx")) return std::optional<Interpreter>();
  Interpreter interpreter{.minor = minor_version(file, symbols)};
  const auto runtime = symbols.find("_PyRuntime");
  if (!symbols.contains(kEval) || runtime == symbols.end() || interpreter.minor < 7) {
    return Error("it is not CPython 3.7 or later");
  }
  interpreter.runtime = runtime->second.start;
  if (interpreter.minor >= kFirstPublishing) {
    LB_TRY(read_published_offsets(file, interpreter));
  } else {
    if (symbols.contains("_Py_ForgetReference"))
      return Error("it is built with Py_TRACE_REFS, which moves every field");
    for (const FieldOffset& known : kFields) {
      if (known.minor == interpreter.minor) interpreter.layout.*known.field = known.offset;
    }
  }
  if (!is_plausible(interpreter.for_kernel())) return Error("its table of offsets has an unknown layout");
  if (interpreter.free_threaded) {
    interpreter.caveat = {"a free-threaded Python keeps its objects out of malloc, so they are not in the heap view",
                          "read the resident view"};
  }
  if (interpreter.minor > kNewestKnown) {
    interpreter.caveat = {
        fmt::format("Python 3.{} is read as 3.{} is, so its lines may be wrong", interpreter.minor, kNewestKnown),
        "upgrade livebytes"};
  }
  for (const auto& known : kHeapFields) {
    if (known.minor == interpreter.minor && !interpreter.free_threaded)
      interpreter.heap_layout.*known.field = known.offset;
  }
  return std::optional(std::move(interpreter));
}

}  // namespace

lb_python Interpreter::for_kernel() const {
  const auto past = [](std::initializer_list<__u16> offsets) {
    return static_cast<__u16>((std::max(offsets) | 7) + 1);
  };
  return {.arena_bytes = free_threaded ? 0U
                         : minor >= 10 ? 1U << 20
                                       : 256U << 10,
          .frame_bytes = past(
              {layout.frame_previous, layout.frame_code, layout.frame_position, layout.frame_entry, layout.frame_copy}),
          .code_bytes = past({layout.code_name, layout.code_qualified_name, layout.code_file, layout.code_lines,
                              layout.code_first_line, layout.code_copies, heap_layout.code_prologue}),
          .code_prologue = heap_layout.code_prologue,
          .minor = static_cast<__u8>(minor),
          .layout = layout};
}

std::string Interpreter::why_objects_are_unread() const {
  if (free_threaded) return "a free-threaded Python keeps them in a mimalloc of its own";
  return heap_layout.frame_slots == 0 ? fmt::format("their layout in Python 3.{} is not known", minor) : "";
}

Result<std::optional<Interpreter>> identify_interpreter(const ElfFile& file) {
  return identify(file, python_symbols(file));
}

Result<std::optional<Interpreter>> find_interpreter(const Binary& binary) {
  const Symbols symbols = python_symbols(binary.file);
  std::optional<Interpreter> interpreter = LB_TRY(identify(binary.file, symbols));
  if (!interpreter) return interpreter;
  CodeIndex code(binary.file);
  if (interpreter->minor < 11) interpreter->eval_code = code.parts_of(symbols.find(kEval)->second);
  interpreter->collector_code = find_collector(code, symbols);
  interpreter->inlined_allocator = has_inlined_allocator(code, symbols);
  return interpreter;
}

bool needs_malloc_for_small_objects(const std::string& path) {
  auto file = open_regular_file(path);
  if (!file) return false;
  std::string head(256, '\0');
  head.resize(std::max<ssize_t>(pread(file->get(), head.data(), head.size(), 0), 0));
  if (std::string_view line = head; line.starts_with("#!")) {
    line = trim(take_field(line, '\n').substr(2));
    std::string program(take_field(line, ' '));
    if (base_name(program) == "env") program = find_on_path(std::string(trim(line))).value_or("");
    file = open_regular_file(program);
  }
  auto elf = file ? ElfFile::open(file.take()) : file.error();
  if (!elf) return false;
  const auto interpreter = find_interpreter({.path = path, .file = elf.take()});
  // A free-threaded build refuses to start with any allocator but its own.
  return interpreter && *interpreter && (*interpreter)->inlined_allocator && !(*interpreter)->free_threaded;
}

}  // namespace livebytes
