// Reads dictionaries, and the attributes of instances.
#pragma once

#include "python_heap/object_reader.h"

namespace livebytes {

// In a dictionary, of the pointer to its keys.
inline constexpr std::uint64_t kKeysOffset = 32;

// Where the entries lie in the block that has a dictionary's keys.
struct KeyTable {
  static constexpr std::size_t kHeaderWords = 5;

  std::uint64_t first_entry = 0;
  std::uint64_t entry_bytes = 0;
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;  // of the whole table

  [[nodiscard]] std::uint64_t end_of_entries() const { return first_entry + entries * entry_bytes; }
};

// Unset if the words do not begin one.
std::optional<KeyTable> key_table_with(Words header, int minor);

// In 3.11 and 3.12 an instance has its values in a block that begins by listing them. This gives a bit for each word
// that holds one, and is unset if the words do not begin such a block.
std::optional<std::uint64_t> attribute_words_in(Words header, std::uint64_t block_bytes, int minor);

struct Entry {
  std::uint64_t key = 0;
  std::uint64_t value = 0;
};

// In the order in which they were added. A very large dictionary gives only its first.
std::vector<Entry> entries_of(ObjectReader& reader, std::uint64_t dictionary);
// What `vars` would give.
std::vector<Entry> attributes_of(ObjectReader& reader, std::uint64_t object, const PythonType& type);

// From 3.13, the values of an instance's attributes can follow it, after a word that tells of them.
struct InlineValues {
  explicit InlineValues(std::uint64_t header) : capacity(header & 0xff), is_valid((header >> 24 & 0xff) != 0) {}

  // With that word, and their order.
  [[nodiscard]] std::uint64_t bytes() const { return (capacity + 1) * kWordBytes + round_up(capacity, kWordBytes); }

  std::uint64_t capacity;
  bool is_valid;
};

}  // namespace livebytes
