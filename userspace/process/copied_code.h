// Finds code that a program has copied to other memory at the same addresses, as it does to run from huge pages.
#pragma once

#include <optional>

#include "process/process_image.h"

namespace livebytes {

inline bool is_of_same_file(const Mapping& a, const Mapping& b) { return a.inode == b.inode && a.path == b.path; }

struct CopiedCode {
  std::size_t index = 0;                    // of the mapping that holds the copy
  Mapping original;                         // what the loader had mapped there
  Mapping sibling;                          // a mapping of the same file that is still there, through which to open it
  std::optional<std::uint64_t> file_start;  // the address of the file's first byte, if the copy covers that too
};

// In order of address. Memory counts as a copy only where a file's code belongs, and if it holds that code.
std::vector<CopiedCode> find_copied_code(const ProcessImage& process, std::span<const Mapping> mappings);

}  // namespace livebytes
