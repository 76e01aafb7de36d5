// Names, lines, inlined calls and frame sizes of Go's functions, which stripping leaves in place. It is read on demand.
#pragma once

#include <functional>

#include "base/byte_reader.h"
#include "elf/source_place.h"
#include "golang/table_places.h"

namespace livebytes::golang {

struct Function {
  std::uint64_t start = 0, end = 0;
  std::uint64_t record = 0;  // its address
  std::uint32_t name = 0;
  std::uint32_t frame_sizes = 0, files = 0, lines = 0;  // offsets of its tables of values
  std::uint32_t table_count = 0, unit = 0;
  std::uint8_t flags = 0, data_count = 0;

  [[nodiscard]] bool is_first_frame() const { return (flags & 1) != 0; }
  [[nodiscard]] bool switches_stacks() const { return (flags & 2) != 0; }
};

class FunctionTable {
 public:
  // The file must outlive it.
  static std::optional<FunctionTable> open(const ElfFile& file);

  [[nodiscard]] const ElfFile& file() const { return *file_; }

  // The innermost inlined function first. Empty outside Go's code.
  [[nodiscard]] std::vector<SourcePlace> places_at(std::uint64_t address) const;
  [[nodiscard]] std::optional<Function> function_at(std::uint64_t address) const;
  [[nodiscard]] std::string name_of(const Function& function) const { return text_at(places_.names + function.name); }
  // Only for the runtime's, which come early. Of a function and its wrapper for assembly, it gives the first.
  [[nodiscard]] std::optional<Function> find(std::string_view name) const;

  // In order of address, each with the size of its frame. This reads the tables whole.
  Status for_each(const std::function<void(const Function&, std::int32_t frame_bytes)>& visit) const;

 private:
  FunctionTable(const ElfFile& file, const TablePlaces& places) : file_(&file), places_(places) {}

  template <typename T>
  [[nodiscard]] T read(std::uint64_t address) const {
    return ByteReader(file_->read_memory(address, sizeof(T))).read<T>();
  }
  [[nodiscard]] std::string text_at(std::uint64_t address) const;
  [[nodiscard]] Function function_in(Bytes entry, const std::function<Bytes(std::uint64_t)>& record_at) const;
  [[nodiscard]] Function function_numbered(std::uint32_t index) const;
  // -1 if the table has none for that address.
  [[nodiscard]] std::int32_t value_at(const Function& function, std::uint32_t table, std::uint64_t address) const;
  [[nodiscard]] SourcePlace place_in(const Function& function, std::uint64_t address) const;

  const ElfFile* file_;
  TablePlaces places_;
};

}  // namespace livebytes::golang
