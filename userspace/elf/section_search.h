// Looks for telltale text in a binary's sections.
#pragma once

#include <cstring>

#include <algorithm>
#include <span>
#include "elf/elf_file.h"

namespace livebytes {

// Empty if the file has no such section.
inline std::vector<std::uint8_t> start_of_section(const ElfFile& file, std::string_view name,
                                                  std::uint64_t most_bytes) {
  const Section* section = file.section(name);
  return section ? file.read_memory(section->address, std::min(section->size, most_bytes))
                 : std::vector<std::uint8_t>();
}

inline bool has_text(std::span<const std::uint8_t> bytes, std::string_view text) {
  return !bytes.empty() && memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
}

}  // namespace livebytes
