// Finds the CPython of a process whose census is taken.
#pragma once

#include "census/block_index.h"
#include "census/modules.h"
#include "python_heap/object_reader.h"

namespace livebytes {

struct PythonProcess {
  ObjectReader objects;
  std::uint64_t runtime = 0;  // the address of _PyRuntime
};

// Null if it has none, or one that is shutting down, whose leftovers are no leak. An error if the objects of the one
// that it has cannot be read. `memory` and `modules` must outlive it.
Result<std::unique_ptr<PythonProcess>> find_python(Memory& memory, Modules& modules);

// A class is a large block of its own, or lies in a module's data. All three must outlive the test.
std::function<bool(std::uint64_t)> test_for_types(const BlockIndex& index, Modules& modules, bool has_every_block);

}  // namespace livebytes
