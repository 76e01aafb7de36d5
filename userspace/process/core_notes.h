// What the notes of a core file tell of its process.
#pragma once

#include "base/byte_reader.h"
#include "process/process_image.h"
#include "process/threads.h"

namespace livebytes {

struct CoreNotes {
  int pid = 0;
  std::string comm;
  std::optional<int> signal;         // that killed it; the first thread is the one that took it
  std::vector<ThreadState> threads;  // a core keeps no names for them
  std::uint64_t in_first_stack = 0;  // some address
  std::uint64_t vdso = 0;            // its start
  std::vector<Mapping> files;        // with only their addresses, offsets and paths

  // Takes what it can of damaged ones.
  void add(Bytes notes, Cpu cpu);
};

}  // namespace livebytes
