// The symbols that an ELF file defines.
#pragma once

#include <functional>
#include <string_view>
#include <unordered_map>

#include "elf/elf_file.h"

namespace livebytes {

inline constexpr std::size_t kMaxSymbolLength = 4096;

struct Symbol {
  std::string_view name;          // valid during the visit; without its version
  std::uint64_t name_offset = 0;  // in the file
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  bool function = false;
  bool global = false;
};

// Visits the functions and objects of both symbol tables; one may come twice.
Status for_each_symbol(const ElfFile& file, const std::function<void(const Symbol&)>& visit);

// What the dynamic loader will put in a slot of the global offset table.
struct LinkedSlot {
  std::string symbol;         // empty where a resolver picks a routine for the CPU, as for glibc's own memset
  std::uint64_t address = 0;  // if this file defines the symbol
};

// By the slot's address.
std::unordered_map<std::uint64_t, LinkedSlot> read_linked_slots(const ElfFile& file);

std::string read_symbol_name(const ElfFile& file, std::uint64_t name_offset);

}  // namespace livebytes
