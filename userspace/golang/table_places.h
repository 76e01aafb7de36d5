// Finds the parts of the function table (.gopclntab) that every Go program has for its own tracebacks.
#pragma once

#include "elf/elf_file.h"

namespace livebytes::golang {

// All are ELF addresses.
struct TablePlaces {
  bool has_start_lines = false;  // from Go 1.20, which makes two kinds of record differ
  std::uint32_t quantum = 1;     // the unit in which the tables count code
  std::uint32_t function_count = 0;
  std::uint64_t names = 0, units = 0, files = 0, values = 0, functions = 0;
  std::uint64_t text = 0;
  std::uint64_t function_data = 0;  // 0 for a release whose layout is not known
};

// Unset unless it is a program of Go 1.18 or later.
std::optional<TablePlaces> find_table(const ElfFile& file);

}  // namespace livebytes::golang
