// The program and libraries of a process: where their data lies, and what their symbols call it.
#pragma once

#include <memory>

#include "elf/binary.h"
#include "heaps/heap.h"

namespace livebytes {

struct DataSymbol {
  AddressRange range;
  std::uint64_t name_offset = 0;
  bool in_debug_file = false;
};

struct LoadedModule {
  Mapping first;  // its path is the module's
  AddressRange range;
  std::vector<AddressRange> data;
  std::uint64_t bias = 0;
  std::uint64_t tls_bytes = 0;
  bool is_program = false;
  std::shared_ptr<const Binary> binary;            // null if it cannot be read
  std::optional<Error> trouble;                    // then, why
  std::optional<std::vector<DataSymbol>> symbols;  // in order, once they are needed
};

class Modules {
 public:
  explicit Modules(const ProcessImage& image) : image_(image) {}

  // Keeps what it knows of those that are still there.
  void refresh(Memory& memory);
  // For code that has no file. It stays until the next refresh.
  void add(LoadedModule module);

  // In order of address.
  [[nodiscard]] std::vector<LoadedModule>& all() { return modules_; }
  LoadedModule* at(std::uint64_t address);

  // Null if no symbol covers the address.
  static const DataSymbol* symbol_at(LoadedModule& module, std::uint64_t address);
  // As the linker has it.
  static std::string name_of(const LoadedModule& module, const DataSymbol& symbol);

  // Up to `size` bytes of a module, from memory or else from its file.
  std::vector<std::uint8_t> read(std::uint64_t address, std::uint64_t size);

 private:
  LoadedModule load(Memory& memory, std::span<const Mapping> mappings, const Mapping& source, const Mapping* next);

  const ProcessImage& image_;
  std::vector<LoadedModule> modules_;
};

}  // namespace livebytes
