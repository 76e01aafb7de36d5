// Notices allocators that a binary holds but has no symbols for, so that their bytes are not silently missing.
#pragma once

#include <vector>

#include "abi/probe.h"
#include "elf/elf_file.h"

namespace livebytes {

struct HeldAllocator {
  const char* name;  // such as "jemalloc"
  lb_family family;
};

// Those that have left a trace in the file, whether or not it has their symbols.
std::vector<HeldAllocator> find_held_allocators(const ElfFile& file);

// A stripped program that asks the kernel for memory, and no library for any, must be dividing it up itself.
bool maps_but_never_allocates(const ElfFile& file);

// Whether the file only unpacks the real program into memory, where no probe can go.
bool is_packed(const ElfFile& file);

}  // namespace livebytes
