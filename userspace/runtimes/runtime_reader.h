// Reads a garbage-collected runtime's own figures from its process's memory.
#pragma once

#include "elf/elf_file.h"
#include "heaps/memory.h"
#include "model/snapshot.h"

namespace livebytes {

struct RuntimeReading {
  ManagedHeap heap;         // but for its native bytes
  std::vector<Stack> rows;  // of the go view
  std::vector<Warning> warnings;
  bool lacks_frame_pointers = false;
};

class RuntimeReader {
 public:
  virtual ~RuntimeReader() = default;

  // Unset while the runtime is still starting.
  virtual Result<std::optional<RuntimeReading>> read(Memory& memory) = 0;
};

// A program or library where the process has it.
struct MappedFile {
  std::string path;
  ElfFile file;
  std::uint64_t bias = 0;
};

}  // namespace livebytes
