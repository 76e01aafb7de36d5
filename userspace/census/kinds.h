// Tells what a block is: its C++ type by its vtable, its Python type, or else what it looks like.
#pragma once

#include "census/modules.h"
#include "census/paths.h"
#include "python_heap/object_reader.h"

namespace livebytes {

// Up to this size, blocks of no known type are named by their exact size.
inline constexpr std::uint64_t kLargestSmallBlock = 1024;

class Kinds {
 public:
  using FirstWords = ObjectReader::FirstWords;

  static constexpr KindId kNoType = UINT32_MAX;

  // With no modules, it finds no types.
  Kinds(Modules* modules, Paths& paths);

  // It may be null, and must outlive this.
  void read_objects_with(ObjectReader* reader) { objects_ = reader; }

  // `pointers` counts those from it to other blocks.
  KindId of(std::uint64_t size, const FirstWords& first, std::uint64_t pointers) {
    const PythonType* type = objects_ ? objects_->type_in(first, size) : nullptr;
    return type ? of_object(*type) : of_other(size, first, pointers);
  }
  // For the words from where a pointer leads, which may be within a block. kNoType if they tell none.
  KindId type_at_start(Words words);
  KindId of_object(const PythonType& type);
  KindId of_other(std::uint64_t size, const FirstWords& first, std::uint64_t pointers);
  [[nodiscard]] KindId buffer() const { return large_; }
  [[nodiscard]] bool is_code(KindId kind) const { return paths_.is_code(kind); }
  [[nodiscard]] bool is_string(KindId kind) const { return kind == string_; }

 private:
  KindId type_with(std::uint64_t vtable);
  // These are empty for what is no vtable, or no class's type_info.
  std::string mangled_type_at(std::uint64_t vtable);
  std::string name_in_type_info(std::uint64_t type_info);
  std::optional<std::uint64_t> word_at(std::uint64_t address);

  Modules* modules_;
  Paths& paths_;
  ObjectReader* objects_ = nullptr;
  std::vector<KindId> python_types_;  // by their numbers
  std::array<KindId, kLargestSmallBlock / kWordBytes + 1> small_{};
  KindId string_, array_, large_;
  std::unordered_map<std::uint64_t, KindId> types_;
};

}  // namespace livebytes
