// Tells what a block is: its C++ type by its vtable, or else what it looks like.
#pragma once

#include "census/modules.h"
#include "census/paths.h"

namespace livebytes {

// Up to this size, blocks of no known type are named by their exact size.
inline constexpr std::uint64_t kLargestSmallBlock = 1024;

class Kinds {
 public:
  // Zeros past the block's end.
  using FirstWords = std::array<std::uint64_t, 3>;

  // With no modules, it finds no types.
  Kinds(Modules* modules, Paths& paths);

  // `pointers` counts those from it to other blocks.
  KindId of(std::uint64_t size, const FirstWords& first, std::uint64_t pointers);
  [[nodiscard]] bool is_string(KindId kind) const { return kind == string_; }

 private:
  static constexpr KindId kNoType = UINT32_MAX;

  KindId type_with(std::uint64_t vtable);
  // These are empty for what is no vtable, or no class's type_info.
  std::string mangled_type_at(std::uint64_t vtable);
  std::string name_in_type_info(std::uint64_t type_info);
  std::optional<std::uint64_t> word_at(std::uint64_t address);

  Modules* modules_;
  Paths& paths_;
  std::array<KindId, kLargestSmallBlock / kWordBytes + 1> small_{};
  KindId string_, array_, large_;
  std::unordered_map<std::uint64_t, KindId> types_;
};

}  // namespace livebytes
