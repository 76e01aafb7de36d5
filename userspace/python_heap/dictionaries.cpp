#include "python_heap/dictionaries.h"

#include <bit>
#include <utility>

namespace livebytes {
namespace {

constexpr std::uint64_t kMostEntries = 64 << 10;

// With `values`, the keys are shared among instances, and each has its own array of these.
std::vector<Entry> read_entries(ObjectReader& reader, std::uint64_t keys, std::uint64_t values) {
  const auto table = key_table_with(reader.words(keys, KeyTable::kHeaderWords), reader.interpreter().minor);
  if (!table) return {};
  std::uint64_t count = std::min(table->entries, kMostEntries);
  if (values != 0 && reader.interpreter().minor >= 13) {
    count = std::min(count, InlineValues(reader.word(values)).capacity);
    values += kWordBytes;
  }
  const std::uint64_t stride = table->entry_bytes / kWordBytes;
  const std::vector<std::uint64_t> words = reader.words(keys + table->first_entry, count * stride);
  const std::vector<std::uint64_t> own = reader.words(values, count);
  std::vector<Entry> entries;
  for (std::size_t number = 0; number < (values != 0 ? std::min(own.size(), words.size()) : words.size() / stride);
       ++number) {
    const std::uint64_t* end = words.data() + (number + 1) * stride;
    const Entry entry{*(end - 2), values != 0 ? own[number] : *(end - 1)};
    if (entry.value != 0) entries.push_back(entry);
  }
  return entries;
}

}  // namespace

std::optional<KeyTable> key_table_with(Words header, int minor) {
  constexpr std::uint64_t kFewestSlots = 8, kMostSlots = 1ULL << 32, kWithHash = 24, kWithoutHash = 16;
  if (header.size() < KeyTable::kHeaderWords || header[0] == 0 || header[0] > UINT32_MAX) return std::nullopt;
  const bool is_old = minor < 11;
  const std::uint64_t slots = is_old ? header[1] : std::uint64_t{1} << (header[1] & 63);
  const std::uint64_t usable = header[is_old ? 3 : 2], entries = header[is_old ? 4 : 3];
  const std::uint64_t most = slots * 2 / 3;
  if (slots < kFewestSlots || slots >= kMostSlots || !std::has_single_bit(slots) || usable > most ||
      entries > most - usable)
    return std::nullopt;
  const std::uint64_t index_bytes = slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
  const std::uint64_t kind = is_old ? 0 : header[1] >> 16 & 0xff;
  if (!is_old && (kind > 2 || (header[1] >> 8 & 0xff) + 1 != std::bit_width(index_bytes))) return std::nullopt;
  KeyTable table{(is_old ? 5 : 4) * kWordBytes + index_bytes, kind == 0 ? kWithHash : kWithoutHash, entries};
  table.bytes = table.first_entry + most * table.entry_bytes;
  return table;
}

std::optional<std::uint64_t> attribute_words_in(Words header, std::uint64_t block_bytes, int minor) {
  constexpr std::uint64_t kLongestPrefix = 32, kMostPadding = 24;
  if (minor != 11 && minor != 12) return std::nullopt;
  const auto byte_at = [&](std::uint64_t offset) { return field_in<std::uint8_t>(header, offset); };
  // Read backwards, the prefix has its own size, the count of values, and the place of each. The rest of it is left as
  // it was and may look like a shorter one, but no value looks like a longer one.
  for (std::uint64_t prefix = kLongestPrefix; prefix != 0; prefix -= kWordBytes) {
    if (prefix > header.size_bytes() || byte_at(prefix - 1) != prefix) continue;
    const std::uint64_t most = prefix - 2, fewest = most - std::min(most - 1, kWordBytes - 1);
    if (block_bytes < prefix + fewest * kWordBytes) continue;
    const std::uint64_t count = byte_at(prefix - 2);
    if (count > most || block_bytes > prefix + most * kWordBytes + kMostPadding) return std::nullopt;
    std::uint64_t words = 0;
    for (std::uint64_t number = 0; number < count; ++number) {
      const std::uint64_t place = byte_at(prefix - 3 - number);
      if (place >= most) return std::nullopt;
      words |= 1ULL << (prefix / kWordBytes + place);
    }
    return std::cmp_equal(std::popcount(words), count) ? std::optional(words) : std::nullopt;
  }
  return std::nullopt;
}

std::vector<Entry> entries_of(ObjectReader& reader, std::uint64_t dictionary) {
  const std::vector<std::uint64_t> words = reader.words(dictionary, kKeysOffset / kWordBytes + 2);
  const PythonType* type = words.empty() ? nullptr : reader.type_at(words[kTypeOffset / kWordBytes]);
  if (type == nullptr || type->family != PythonType::Family::kDictionary) return {};
  return read_entries(reader, words[kKeysOffset / kWordBytes], words.back());
}

std::vector<Entry> attributes_of(ObjectReader& reader, std::uint64_t object, const PythonType& type) {
  if (!type.has_managed_dictionary)
    return type.dictionary_offset > 0 ? entries_of(reader, reader.word(object + type.dictionary_offset))
                                      : std::vector<Entry>();
  const int minor = reader.interpreter().minor;
  const std::uint64_t dictionary = reader.word(object - kLinksBytes - kWordBytes);
  std::uint64_t values = 0;
  if (minor == 11) values = reader.word(object - kLinksBytes - kManagedBytes);
  if (minor == 12 && dictionary % 2 != 0) values = dictionary + 1;
  if (type.has_inline_values && InlineValues(reader.word(object + type.basic_bytes)).is_valid)
    values = object + type.basic_bytes;
  if (values == 0) return entries_of(reader, dictionary);
  return read_entries(reader, reader.word(type.address + reader.layout().type_shared_keys), values);
}

}  // namespace livebytes
