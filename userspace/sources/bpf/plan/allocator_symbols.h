// The symbols of a binary that bear on its allocators, gathered in one pass over its tables.
#pragma once

#include <span>
#include <unordered_map>

#include "elf/binary.h"
#include "elf/symbol_table.h"
#include "sources/bpf/plan/functions.h"

namespace livebytes {

struct Definition {
  std::uint64_t address = 0;  // 0 if the binary has none
  std::uint64_t size = 0;
  bool function = false;
};

// What a build put before the usual names of an allocator's functions, such as "je_arrow_".
struct Prefix {
  std::string text;
  lb_family family;  // unknown for the compiler's allocation tokens, which may come before any allocator's names
};

class AllocatorSymbols {
 public:
  // Keeps the symbols and markers of these rows, and any other name that may be an allocator's.
  explicit AllocatorSymbols(std::span<const ProbedFunction> rows);

  Status read(const ElfFile& file);

  [[nodiscard]] Definition find(std::string_view name) const;
  [[nodiscard]] bool defines(std::string_view name) const { return find(name).address != 0; }
  // The addresses of the functions whose names end so.
  [[nodiscard]] std::vector<std::uint64_t> ending_in(std::string_view ending) const;

  [[nodiscard]] bool has_jemalloc_under(const std::string& prefix) const;
  // In order, and none is empty.
  [[nodiscard]] std::vector<Prefix> prefixes() const;

 private:
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void note(const Symbol& symbol);

  std::unordered_map<std::string, Definition, NameHash, std::equal_to<>> names_;
  std::vector<std::string_view> patterns_;
  std::size_t longest_name_ = 0;
};

// Link-time optimisation gives a private function a name of its own, and changes nothing else.
std::string_view without_lto_suffix(std::string_view name);

}  // namespace livebytes
