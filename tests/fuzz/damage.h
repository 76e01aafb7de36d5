// Changes words of a heap as an input says. Random bytes would hardly ever be an address or a size that gets past the
// first check.
#pragma once

#include <array>
#include <span>

#include "base/byte_reader.h"

namespace livebytes::fuzz {

inline constexpr std::size_t kBytesForEachChange = 9;

inline void damage_words(ByteReader& input, std::span<std::uint64_t* const> words) {
  while (!input.done()) {
    std::uint64_t& word = *words[input.read<std::uint32_t>() % words.size()];
    const auto value = input.read<std::uint32_t>();
    const std::array<std::uint64_t, 6> changes{0,
                                               value,
                                               word ^ std::uint64_t{1} << value % 64,
                                               word + static_cast<std::int8_t>(value) * 16LL,
                                               *words[value % words.size()],
                                               value * 0x9e3779b97f4a7c15};
    word = changes.at(input.read<std::uint8_t>() % changes.size());
  }
}

}  // namespace livebytes::fuzz
