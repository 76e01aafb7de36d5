// A program or library together with its separate debug files, all kept open so that names outlive the process.
#pragma once

#include <optional>

#include "elf/elf_file.h"

namespace livebytes {

struct Binary {
  std::string path;  // as the target sees it
  ElfFile file;
  std::optional<ElfFile> debug;
  // What dwz moved out of the debug information, to share it among files.
  std::optional<ElfFile> shared_debug;

  [[nodiscard]] const ElfFile& debug_or_file() const { return debug ? *debug : file; }
};

// Looks for debug files as gdb does, inside the target's `root`, and by build id on this side of it too.
Result<Binary> open_binary(UniqueFd file, const std::string& path, const std::string& root);

}  // namespace livebytes
