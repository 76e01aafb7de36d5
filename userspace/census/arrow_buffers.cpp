#include "census/arrow_buffers.h"

namespace livebytes {

std::uint64_t unlisted_bytes_of_arrow_buffer(std::uint64_t object, Memory& memory, const BlockIndex& index) {
  constexpr std::uint64_t kAlignment = 64;
  const auto [vtable, flags, data, size, capacity] = memory.read<5>(object).value_or(std::array<std::uint64_t, 5>());
  const bool is_sound = data < kAddressLimit && capacity < kAddressLimit && size <= capacity &&
                        capacity % kAlignment == 0 && memory.anonymous().covers({data, data + capacity});
  return is_sound && index.find(data).block == BlockIndex::kNone ? capacity : 0;
}

}  // namespace livebytes
