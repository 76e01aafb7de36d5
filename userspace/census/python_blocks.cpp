#include "census/python_blocks.h"

#include "abi/pools.h"

namespace livebytes {

Words PythonBlocks::words_of(AddressRange block, std::uint64_t most_bytes) {
  const std::size_t count = std::min(block.size(), most_bytes) / kWordBytes;
  const Words seen = memory_.words_from(block.start);
  if (seen.size() >= count) return seen.first(count);
  copy_.resize(count);
  return !seen.empty() && memory_.read(block.start, copy_) ? Words(copy_) : seen;
}

void PythonBlocks::note_object(const PythonType& type, AddressRange block, Words words, BlockShape& shape) {
  constexpr std::uint64_t kLargestFrame = 16 << 10, kSpareSlots = 64 << 10;
  const std::size_t lead = type.lead_bytes / kWordBytes;
  const Words object = words.subspan(std::min(lead, words.size()));
  if (type.family == PythonType::Family::kModule) {
    modules_.push_back(shape.object);
  } else if (type.family == PythonType::Family::kCode) {
    if (const auto names = block_at(field_in(object, process_.objects.layout().code_names)); names != BlockIndex::kNone)
      name_tuples_.push_back(names);
  } else if (type.is_container()) {
    const auto narrow = [](std::uint64_t word) {
      return static_cast<std::uint32_t>(std::min<std::uint64_t>(word, UINT32_MAX));
    };
    for (const SpareRoom& room : spare_room_of(type, object, process_.objects.interpreter())) {
      const std::uint32_t array =
          room.array == 0 || block.contains(room.array) ? BlockIndex::kNone : block_at(room.array);
      if (array == BlockIndex::kNone) continue;
      has_items_[array] = true;
      if (type.family == PythonType::Family::kDeque) deque_ends_.push_back(array);
      spare_words_.push_back({array, narrow(room.first_word), narrow(room.end_word)});
    }
  } else if (const auto first = frames_.offset_of_slots(type, object);
             first && slots_.size() < index_.count() / 2 + kSpareSlots) {
    // Its variables are holders with names of their own.
    shape.trusted_bytes = type.lead_bytes + *first;
    const Words whole = words_of(block, kLargestFrame);
    const FrameSlots frame = frames_.suspended(shape.object, whole.subspan(std::min(lead, whole.size())));
    for (std::uint32_t number = 0; number < frame.values.size(); ++number) {
      if (block_at(frame.values[number]) != BlockIndex::kNone)
        slots_.push_back({frame.code, frame.values[number], static_cast<std::uint32_t>(traits_.size()), number});
    }
  }
}

PythonBlocks::Reading PythonBlocks::read(AddressRange block, const ObjectReader::FirstWords& first) {
  constexpr std::uint64_t kMostUnused = 15;
  const Interpreter& interpreter = process_.objects.interpreter();
  Reading reading{process_.objects.type_in(first, block.size())};
  Trait trait;
  if (const PythonType* type = reading.type) {
    const Words words = words_of(block, kShapeBytes);
    reading.shape = shape_of_object(*type, block.start, words, interpreter);
    note_object(*type, block, words, reading.shape);
    trait.type_tag = lb_type_tag(type->address);
    trait.is_container = type->is_container();
    trait.lead_steps = type->lead_bytes / kLinksBytes;
  } else if (process_.objects.is_dead_object(first)) {
    reading.shape.trusted_bytes = 0;
  } else {
    reading.shape = shape_of_other(first, block.size(), interpreter);
  }
  while (next_pool_ < pool_ranges_.size() && pool_ranges_[next_pool_].end <= block.start) ++next_pool_;
  trait.is_pooled = next_pool_ < pool_ranges_.size() && pool_ranges_[next_pool_].contains(block.start);
  trait.unused_bytes = std::min(block.size() - std::min(block.size(), reading.shape.requested_bytes), kMostUnused);
  if (reading.shape.is_table) has_items_[traits_.size()] = true;
  traits_.push_back(trait);
  return reading;
}

}  // namespace livebytes
