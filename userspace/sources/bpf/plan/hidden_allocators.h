// Notices allocators that a binary holds but has no symbols for, so that their bytes are not silently missing.
#pragma once

#include <optional>
#include <string>

#include "elf/elf_file.h"

namespace livebytes {

// Names what was found, such as "jemalloc".
std::optional<std::string> find_hidden_allocator(const ElfFile& file);

}  // namespace livebytes
