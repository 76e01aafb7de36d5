// Reads single objects of a CPython process. Where memory is missing or makes no sense, an answer is empty or zero.
#pragma once

#include <memory>
#include <unordered_map>

#include "heaps/memory.h"
#include "python/interpreter.h"
#include "python_heap/python_type.h"

namespace livebytes {

// A field that lies within one word. Zero past the words that were read.
template <typename Field = std::uint64_t>
Field field_in(Words words, std::uint64_t offset) {
  if (offset / kWordBytes >= words.size()) return 0;
  return static_cast<Field>(words[offset / kWordBytes] >> offset % kWordBytes * 8);
}

class ObjectReader {
 public:
  // Fills all the words from an aligned address, or returns false.
  using Read = std::function<bool(std::uint64_t address, std::span<std::uint64_t> words)>;
  // Enough of a block to tell whether it is an object. Zeros past its end.
  using FirstWords = std::array<std::uint64_t, 6>;

  struct Text {
    std::string text;
    bool is_interned = false;
  };

  ObjectReader(Interpreter interpreter, Read read) : interpreter_(std::move(interpreter)), read_(std::move(read)) {}

  [[nodiscard]] const Interpreter& interpreter() const { return interpreter_; }
  [[nodiscard]] const HeapLayout& layout() const { return interpreter_.heap_layout; }

  // A quick test that spares most reads of what is no type. It may be empty.
  void screen_types_with(std::function<bool(std::uint64_t)> may_be_type) { may_be_type_ = std::move(may_be_type); }
  // Whether so many false types were tried that real ones may have been missed.
  [[nodiscard]] bool is_exhausted() const { return types_.size() >= kMostTried; }

  // These are null if there is no such thing.
  const PythonType* type_at(std::uint64_t address) {
    const PythonType* recent = recent_[address / 16 % recent_.size()];
    return recent && recent->address == address ? recent : look_up(address, 0);
  }
  const PythonType* type_of(std::uint64_t object) { return type_at(word(object + kTypeOffset)); }
  // Of the live object that a block holds.
  const PythonType* type_in(const FirstWords& first, std::uint64_t size);
  // One that the interpreter keeps for reuse, with the addresses of all that it had.
  bool is_dead_object(const FirstWords& first);
  bool is_a(std::uint64_t object, PythonType::Family family);

  std::uint64_t word(std::uint64_t address);
  std::vector<std::uint64_t> words(std::uint64_t address, std::uint64_t count);
  std::string c_string(std::uint64_t address);
  // Empty unless it is a short str.
  Text text_at(std::uint64_t object);
  // The same, and it must look like a name in code, with or without dots.
  Text name_at(std::uint64_t object);
  std::vector<std::uint64_t> tuple_items(std::uint64_t tuple);

 private:
  static constexpr std::size_t kMostTried = 128 << 10;

  const PythonType* look_up(std::uint64_t address, int depth);
  std::unique_ptr<PythonType> read_type(std::uint64_t address, int depth);

  Interpreter interpreter_;
  Read read_;
  std::function<bool(std::uint64_t)> may_be_type_;
  std::unordered_map<std::uint64_t, std::unique_ptr<PythonType>> types_;  // null for what is none
  std::array<const PythonType*, 1021> recent_{};
  std::uint32_t type_count_ = 0;
};

// The pointer in a word of a frame. From 3.14 its lowest bits are tags, and both mark an integer.
inline std::uint64_t untagged(std::uint64_t word) { return word % 4 == 3 ? 0 : round_down(word, 4); }

}  // namespace livebytes
