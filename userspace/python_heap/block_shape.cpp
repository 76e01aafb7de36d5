#include "python_heap/block_shape.h"

#include "python/code_object.h"
#include "python_heap/dictionaries.h"

namespace livebytes {
namespace {

constexpr auto bit_for = BlockShape::bit_for;
// A set's items are in the set itself until they outgrow that room.
constexpr std::uint64_t kSetMask = 32, kSetTable = 40, kSetOwnTable = 64, kSetOwnTableEnd = 192;

// Unset for those that have items, but keep no count of them in the usual place.
std::optional<std::uint64_t> items_in(const PythonType& type, Words object, int minor) {
  using enum PythonType::Family;
  if (type.item_bytes == 0) return 0;
  if (minor >= 11 && (type.family == kGenerator || type.family == kFrame)) return std::nullopt;
  const std::uint64_t length = field_in(object, kLengthOffset);
  // An integer's sign is its length's, or from 3.12 in the lowest three bits.
  const std::uint64_t count = type.family == kInteger && minor >= 12 ? length >> 3 : std::min(length, -length);
  return count < kAddressLimit / type.item_bytes ? std::optional(count) : std::nullopt;
}

}  // namespace

BlockShape shape_of_object(const PythonType& type, std::uint64_t address, Words block, const Interpreter& interpreter) {
  const std::uint64_t lead = type.lead_bytes;
  const Words object = block.subspan(std::min<std::size_t>(lead / kWordBytes, block.size()));
  // An instance keeps its class alive, but is seldom why it is there.
  BlockShape shape{.ignored = bit_for(lead), .doubtful = bit_for(lead + kTypeOffset), .object = address + lead};
  if (type.is_collected()) shape.ignored |= bit_for(lead - kLinksBytes) | bit_for(lead - kWordBytes);
  if (type.weak_list_offset != 0) shape.ignored |= bit_for(lead + type.weak_list_offset);
  if (type.family == PythonType::Family::kWeakReference) {
    // Its referent, and its neighbours among the references to that.
    for (const std::uint64_t offset : {16, 40, 48}) shape.ignored |= bit_for(lead + offset);
  }
  const auto doubt = [&](std::uint64_t from, std::uint64_t to) {
    for (std::uint64_t offset = from; offset < to; offset += kWordBytes) shape.doubtful |= bit_for(lead + offset);
  };
  // The blocks that it keeps for reuse.
  if (type.family == PythonType::Family::kDeque && interpreter.minor >= 11) doubt(80, 208);
  if (type.family == PythonType::Family::kSet && field_in(object, kSetTable) != shape.object + kSetOwnTable)
    doubt(kSetOwnTable, kSetOwnTableEnd);

  const lb_python_layout& at = interpreter.layout;
  if (type.family == PythonType::Family::kText && !type.is_on_heap) {
    const std::uint64_t state = field_in(object, at.text_state);
    if (const std::uint64_t bytes =
            text_bytes(field_in(object, at.object_length) % kAddressLimit, state, interpreter)) {
      shape.requested_bytes = bytes;
      // Most bits of its state are left as they were.
      shape.ignored |= bit_for(at.text_state);
      shape.scanned_bytes = text_header_bytes(state, interpreter);
      return shape;
    }
  }
  const std::optional<std::uint64_t> items = items_in(type, object, interpreter.minor);
  if (!items) return shape;
  shape.requested_bytes = lead + type.basic_bytes + *items * type.item_bytes;
  shape.trusted_bytes = round_up(shape.requested_bytes, kWordBytes);
  if (type.item_bytes != 0 && type.item_bytes < kWordBytes && !type.is_on_heap)
    shape.scanned_bytes = lead + round_down(type.basic_bytes, kWordBytes);
  if (const std::uint16_t stack = interpreter.heap_layout.frame_stack;
      stack && type.family == PythonType::Family::kFrame)
    shape.trusted_bytes = std::min(shape.trusted_bytes, field_in(object, stack) - address);
  if (type.has_inline_values) {
    const InlineValues values(field_in(object, type.basic_bytes));
    shape.requested_bytes += values.bytes();
    if (values.is_valid) shape.trusted_bytes += (values.capacity + 1) * kWordBytes;
  }
  return shape;
}

BlockShape shape_of_other(Words block, std::uint64_t size, const Interpreter& interpreter) {
  const std::optional<KeyTable> table = key_table_with(block, interpreter.minor);
  if (table && table->bytes <= size)
    return {.trusted_bytes = table->end_of_entries(), .requested_bytes = table->bytes, .is_table = true};
  const std::optional<std::uint64_t> values = attribute_words_in(block, size, interpreter.minor);
  return values ? BlockShape{.doubtful = ~*values, .is_table = true} : BlockShape();
}

std::array<SpareRoom, 2> spare_room_of(const PythonType& type, Words object, const Interpreter& interpreter) {
  constexpr std::uint64_t kListArray = 24, kDictionaryValues = 40;
  // Each block of a deque has a link, its items, and another link. The two outermost links mean nothing.
  constexpr std::uint64_t kLeftBlock = 24, kRightBlock = 32, kLeftIndex = 40, kRightIndex = 48;
  const auto field = [&](std::uint64_t offset) { return field_in(object, offset); };
  switch (type.family) {
    case PythonType::Family::kList:
      return {{{field(kListArray), field(kLengthOffset)}}};
    case PythonType::Family::kSet:
      return {{{field(kSetTable), (field(kSetMask) + 1) * 2}}};
    case PythonType::Family::kDeque:
      return {{{field(kLeftBlock), 0, field(kLeftIndex) + 1}, {field(kRightBlock), field(kRightIndex) + 2}}};
    case PythonType::Family::kDictionary:
      return {{{interpreter.minor < 11 ? field(kDictionaryValues) : 0, field(kLengthOffset)}}};
    default:
      return {};
  }
}

}  // namespace livebytes
