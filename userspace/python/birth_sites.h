// Finds the places at which an interpreter makes objects. Each tests whether tracemalloc is on, and if so passes the
// new object to a hook. A probe on that jump sees the object whichever way it goes, and whatever was inlined around it.
#pragma once

#include "machine_code/points.h"
#include "python/interpreter.h"

namespace livebytes {

struct BirthSites {
  Points points;               // each has the object as its first argument
  std::size_t unresolved = 0;  // places whose object the probes could not find
};

Result<BirthSites> find_birth_sites(const ElfFile& file, const Interpreter& interpreter);

}  // namespace livebytes
