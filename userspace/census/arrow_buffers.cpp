#include "census/arrow_buffers.h"

namespace livebytes {

ArrowColumns find_arrow_columns(Memory& memory, const Graph& graph, Paths& paths) {
  constexpr std::uint64_t kAlignment = 64;
  ArrowColumns columns;
  const std::optional<KindId> kind = paths.known_kind("arrow::PoolBuffer");
  if (!kind) return columns;
  graph.index().for_each_block([&](std::uint32_t block, std::uint64_t address, std::uint64_t /*size*/) {
    if (graph.kind_of(block) != *kind) return;
    const auto [vtable, flags, data, size, capacity] = memory.read<5>(address).value_or(std::array<std::uint64_t, 5>());
    const bool is_sound = data < kAddressLimit && capacity < kAddressLimit && size <= capacity && capacity != 0 &&
                          capacity % kAlignment == 0 && memory.anonymous().covers({data, data + capacity});
    if (is_sound && graph.index().find(data).block == BlockIndex::kNone) columns[block] = capacity;
  });
  return columns;
}

}  // namespace livebytes
