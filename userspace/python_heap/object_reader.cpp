#include "python_heap/object_reader.h"

#include <algorithm>

#include "abi/pools.h"
#include "python/code_object.h"

namespace livebytes {
namespace {

using Family = PythonType::Family;

// The words of a PyTypeObject, whose order the stable ABI has kept.
enum TypeWord : std::uint8_t {
  kOwnType = 1,
  kName = 3,
  kBasicBytes = 4,
  kItemBytes = 5,
  kFlags = 21,
  kWeakListOffset = 26,
  kMembers = 30,
  kBase = 32,
  kDictionaryOffset = 36,
  kTypeWords,
};

enum TypeFlag : std::uint32_t {
  kInlineValues = 1U << 2,
  kManagedWeakList = 1U << 3,
  kManagedDictionary = 1U << 4,
  kOnHeap = 1U << 9,
  kReady = 1U << 12,
  kCollected = 1U << 14,
  kMakesTypes = 1U << 31,
};

constexpr auto kFamilies = std::to_array<std::pair<std::string_view, Family>>({
    {"type", Family::kType},
    {"module", Family::kModule},
    {"function", Family::kFunction},
    {"staticmethod", Family::kMethodKind},
    {"classmethod", Family::kMethodKind},
    {"cell", Family::kCell},
    {"code", Family::kCode},
    {"generator", Family::kGenerator},
    {"coroutine", Family::kGenerator},
    {"async_generator", Family::kGenerator},
    {"frame", Family::kFrame},
    {"weakref", Family::kWeakReference},
    {"weakproxy", Family::kWeakReference},
    {"weakcallableproxy", Family::kWeakReference},
    {"weakref.ReferenceType", Family::kWeakReference},
    {"weakref.ProxyType", Family::kWeakReference},
    {"weakref.CallableProxyType", Family::kWeakReference},
    {"str", Family::kText},
    {"int", Family::kInteger},
    {"list", Family::kList},
    {"set", Family::kSet},
    {"frozenset", Family::kSet},
    {"tuple", Family::kTuple},
    {"dict", Family::kDictionary},
});

Family family_of(const PythonType& type) {
  if (type.name == "functools._lru_cache_wrapper") return Family::kLruCache;
  if (type.name == "collections.deque") return Family::kDeque;
  // A class may have any name.
  const auto* known = std::ranges::find(kFamilies, type.name, &std::pair<std::string_view, Family>::first);
  if (known != kFamilies.end() && !type.is_on_heap) return known->second;
  return type.base ? type.base->family : Family::kOther;
}

bool could_be_a_name(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char letter) {
    return letter >= 0x80 || std::isalnum(letter) ||
           std::string_view("_.<>").find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

Bytes bytes_in(Words words) { return {reinterpret_cast<const std::uint8_t*>(words.data()), words.size_bytes()}; }

}  // namespace

std::uint64_t ObjectReader::word(std::uint64_t address) {
  std::uint64_t value = 0;
  return address >= kPageBytes && address % kWordBytes == 0 && read_(address, {&value, 1}) ? value : 0;
}

std::vector<std::uint64_t> ObjectReader::words(std::uint64_t address, std::uint64_t count) {
  constexpr std::uint64_t kMostWords = 256 << 10;
  std::vector<std::uint64_t> values(std::min(count, kMostWords));
  if (address < kPageBytes || address % kWordBytes != 0 || values.empty() || !read_(address, values)) values.clear();
  return values;
}

std::string ObjectReader::c_string(std::uint64_t address) {
  constexpr std::uint64_t kLongestWords = 32;
  const std::uint64_t start = round_down(address, kWordBytes);
  std::vector<std::uint64_t> text = words(start, kLongestWords);
  // The page after its end may be missing.
  if (text.empty()) text = words(start, std::min(kLongestWords, (kPageBytes - start % kPageBytes) / kWordBytes));
  ByteReader reader(bytes_in(text));
  reader.take(address - start);
  return std::string(reader.c_string());
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
std::unique_ptr<PythonType> ObjectReader::read_type(std::uint64_t address, int depth) {
  constexpr std::uint64_t kLargestInstance = 1 << 24;
  const std::vector<std::uint64_t> raw = words(address, kTypeWords);
  if (raw.empty() || !lb_is_reference_count(raw[0]) || !(raw[kFlags] & kReady) || raw[kFlags] > UINT32_MAX ||
      raw[kBasicBytes] < kObjectHeaderBytes || std::max(raw[kBasicBytes], raw[kItemBytes]) > kLargestInstance)
    return nullptr;
  // `type` is its own type, and `object` is both its base and its instance.
  const std::uint64_t own_flags = raw[kOwnType] == address ? raw[kFlags] : word(raw[kOwnType] + kFlags * kWordBytes);
  if (!(own_flags & kMakesTypes) || !(own_flags & kReady) || own_flags > UINT32_MAX) return nullptr;
  const int minor = interpreter_.minor;
  const auto has = [&](TypeFlag flag, int since) { return minor >= since && (raw[kFlags] & flag) != 0; };
  auto type = std::make_unique<PythonType>(PythonType{
      .address = address,
      .name = c_string(raw[kName]),
      .base = look_up(raw[kBase], depth + 1),
      .basic_bytes = raw[kBasicBytes],
      .item_bytes = raw[kItemBytes],
      .lead_bytes = (has(kCollected, 0) ? kLinksBytes : 0) +
                    (has(kManagedDictionary, 11) || has(kManagedWeakList, 12) ? kManagedBytes : 0),
      .weak_list_offset = static_cast<std::int64_t>(raw[kWeakListOffset]),
      .dictionary_offset = static_cast<std::int64_t>(raw[kDictionaryOffset]),
      .members = raw[kMembers],
      .is_on_heap = has(kOnHeap, 0),
      .has_managed_dictionary = has(kManagedDictionary, 11),
      .has_inline_values = has(kInlineValues, 13),
  });
  if (type->name.empty()) return nullptr;
  type->family = family_of(*type);
  type->number = type_count_++;
  return type;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
const PythonType* ObjectReader::look_up(std::uint64_t address, int depth) {
  constexpr int kDeepestBase = 64;
  if (address < kPageBytes || address >= kAddressLimit || address % kWordBytes != 0 || depth == kDeepestBase ||
      (may_be_type_ && !may_be_type_(address)))
    return nullptr;
  auto known = types_.find(address);
  if (known == types_.end()) {
    if (is_exhausted()) return nullptr;
    // A base that leads back here finds no type.
    types_[address] = nullptr;
    std::unique_ptr<PythonType> type = read_type(address, depth);
    known = types_.insert_or_assign(address, std::move(type)).first;
  }
  if (known->second) recent_[address / 16 % recent_.size()] = known->second.get();
  return known->second.get();
}

const PythonType* ObjectReader::type_in(const FirstWords& first, std::uint64_t size) {
  for (std::size_t start = 0; start < first.size(); start += 2) {
    if (!lb_is_reference_count(first[start]) || first[start + 1] < kPageBytes) continue;
    // In a program at a fixed address, a list's array such as [None, int] would pass for an integer.
    constexpr std::uint64_t kLowestProgram = 4 << 20;
    if (first[start] >= kLowestProgram && first[start] <= UINT32_MAX && first[start] % kWordBytes == 0) continue;
    const PythonType* type = type_at(first[start + 1]);
    if (type == nullptr || type->lead_bytes != start * kWordBytes) continue;
    // Most strings have less than their type's size.
    const bool is_short = type->family == Family::kText && !type->is_on_heap;
    if (type->lead_bytes + (is_short ? interpreter_.layout.text_data : type->basic_bytes) <= size) return type;
  }
  return nullptr;
}

bool ObjectReader::is_dead_object(const FirstWords& first) {
  // Its links are cleared too.
  const PythonType* type = first[0] == 0 && first[2] == 0 ? type_at(first[3]) : nullptr;
  return type && type->lead_bytes == kLinksBytes;
}

bool ObjectReader::is_a(std::uint64_t object, Family family) {
  const PythonType* type = type_of(object);
  return type && type->family == family;
}

ObjectReader::Text ObjectReader::name_at(std::uint64_t object) {
  Text name = text_at(object);
  return could_be_a_name(name.text) ? name : Text();
}

ObjectReader::Text ObjectReader::text_at(std::uint64_t object) {
  constexpr std::uint64_t kLongestText = 512;
  const lb_python_layout& at = interpreter_.layout;
  const std::vector<std::uint64_t> header = words(object, round_up(at.text_data, kWordBytes) / kWordBytes);
  const PythonType* type = header.empty() ? nullptr : type_at(header[kTypeOffset / kWordBytes]);
  if (type == nullptr || type->family != Family::kText) return {};
  const std::uint64_t length = header[at.object_length / kWordBytes];
  const std::uint64_t state = header[at.text_state / kWordBytes];
  if (length > kLongestText) return {};
  const std::uint64_t bytes = text_bytes(length, state, interpreter_);
  const std::string text = decode_text(bytes_in(words(object, round_up(bytes, kWordBytes) / kWordBytes)), interpreter_);
  return {text, state % 4 != 0};
}

std::vector<std::uint64_t> ObjectReader::tuple_items(std::uint64_t tuple) {
  constexpr std::uint64_t kMostItems = 4096;
  const std::vector<std::uint64_t> header = words(tuple, 3);
  const PythonType* type = header.empty() ? nullptr : type_at(header[kTypeOffset / kWordBytes]);
  if (type == nullptr || type->family != Family::kTuple) return {};
  return words(tuple + layout().tuple_items, std::min(header[kLengthOffset / kWordBytes], kMostItems));
}

}  // namespace livebytes
