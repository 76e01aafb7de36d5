// Arrow takes its columns from a mimalloc or jemalloc of its own, which no finder may read. But each has a small C++
// object that tells where it is and how large.
#pragma once

#include "census/block_index.h"

namespace livebytes {

inline constexpr const char* kArrowBufferType = "arrow::PoolBuffer";

// The bytes of the column behind such an object. 0 if it has none, or one that is a block already.
std::uint64_t unlisted_bytes_of_arrow_buffer(std::uint64_t object, Memory& memory, const BlockIndex& index);

}  // namespace livebytes
