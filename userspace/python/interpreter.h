// Recognises CPython in a binary by its symbols, and works out how to read its frames.
#pragma once

#include <optional>
#include <vector>

#include "abi/python.h"
#include "elf/binary.h"
#include "machine_code/code_index.h"
#include "model/snapshot.h"

namespace livebytes {

// Offsets that no version publishes, and that mostly a census needs. Each is 0 in the versions that lack the field.
struct HeapLayout {
  std::uint16_t type_shared_keys = 0;
  std::uint16_t tuple_items = 0;
  std::uint16_t function_code = 0, function_defaults = 0, function_keyword_defaults = 0, function_closure = 0;
  std::uint16_t code_names = 0, code_variables = 0, code_cells = 0, code_free_variables = 0;
  std::uint16_t code_prologue = 0;
  std::uint16_t frame_slots = 0, frame_top = 0, frame_stack = 0, frame_generator = 0;
  std::uint16_t generator_frame = 0, generator_state = 0;
};

struct Interpreter {
  int minor = 0;
  bool free_threaded = false;
  std::uint64_t runtime = 0;  // the ELF address of _PyRuntime
  lb_python_layout layout{};
  HeapLayout heap_layout;
  // Up to 3.10, the parts of the function of which each call runs one Python frame.
  std::vector<CodeRange> eval_code;
  // The collector's outermost functions, which a stripped build has no names for.
  std::vector<CodeRange> collector_code;
  // The compiler inlined pymalloc's entry points, so probes on them miss most calls.
  bool inlined_allocator = false;
  std::optional<Warning> caveat;

  // What the probes need, less what depends on the process.
  [[nodiscard]] lb_python for_kernel() const;
  // Empty if a census can read its objects.
  [[nodiscard]] std::string why_objects_are_unread() const;
};

// Unset if the binary holds no CPython. An error if it holds one that cannot be read.
Result<std::optional<Interpreter>> find_interpreter(const Binary& binary);
// The same, but quicker, as it leaves out all that its machine code tells.
Result<std::optional<Interpreter>> identify_interpreter(const ElfFile& file);

// Whether the program at `path`, or the one named by its #! line, is a CPython whose small objects can be seen
// only with PYTHONMALLOC=malloc.
bool needs_malloc_for_small_objects(const std::string& path);

}  // namespace livebytes
