// What a census needs to know of a Python type, to read its instances.
#pragma once

#include <cstdint>
#include <string>

namespace livebytes {

// Offsets that are the same from 3.8 on.
inline constexpr std::uint64_t kTypeOffset = 8, kLengthOffset = 16, kObjectHeaderBytes = 16;
// The collector's links lie just before an object, and its managed dictionary before those.
inline constexpr std::uint64_t kLinksBytes = 16, kManagedBytes = 16;

struct PythonType {
  // The built-in type that it is, or derives from.
  enum class Family : std::uint8_t {
    kOther,
    kType,
    kModule,
    kFunction,
    kMethodKind,  // staticmethod or classmethod
    kLruCache,
    kCell,
    kCode,
    kGenerator,  // or coroutine
    kFrame,
    kWeakReference,
    kText,
    kInteger,
    kList,
    kDeque,
    kSet,
    kTuple,
    kDictionary,
  };

  std::uint64_t address = 0;
  std::uint32_t number = 0;  // from 0, in the order in which types were met
  std::string name;
  Family family{};
  const PythonType* base = nullptr;
  std::uint64_t basic_bytes = 0;
  std::uint64_t item_bytes = 0;
  std::uint64_t lead_bytes = 0;  // of an instance's block, before the instance
  std::int64_t weak_list_offset = 0;
  std::int64_t dictionary_offset = 0;
  std::uint64_t members = 0;
  bool is_on_heap = false;  // as is every class written in Python
  bool has_managed_dictionary = false;
  bool has_inline_values = false;

  [[nodiscard]] bool is_code() const {
    return family == Family::kType || family == Family::kFunction || family == Family::kCode;
  }
  // It keeps its items in a block of their own.
  [[nodiscard]] bool is_container() const {
    return family == Family::kList || family == Family::kDeque || family == Family::kSet ||
           family == Family::kDictionary;
  }
  [[nodiscard]] bool is_collected() const { return lead_bytes != 0; }
};

}  // namespace livebytes
