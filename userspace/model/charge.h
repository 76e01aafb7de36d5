// What the kernel charges to a process or a cgroup, in parts that add up.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "base/enum_table.h"

namespace livebytes {

enum class ChargePart : std::uint8_t { kAnonymous, kShared, kCache, kKernel, kSocket, kOther, kCount };

struct ChargePartInfo {
  ChargePart value;
  std::string_view name;
  std::string_view words;  // completes "its ... grows"
};

inline constexpr auto kChargeParts = std::to_array<ChargePartInfo>({
    {ChargePart::kAnonymous, "anonymous", "anonymous memory"},
    {ChargePart::kShared, "shared", "shared memory"},
    {ChargePart::kCache, "cache", "page cache"},
    {ChargePart::kKernel, "kernel", "kernel memory"},
    {ChargePart::kSocket, "socket", "socket memory"},
    {ChargePart::kOther, "other", "other memory"},
});
static_assert(covers_its_enum(kChargeParts));

constexpr const ChargePartInfo& info_of(ChargePart part) { return kChargeParts.at(static_cast<std::size_t>(part)); }

// A number of bytes for each value of an enum that ends in kCount.
template <typename Key>
struct BytesBy {
  std::array<std::uint64_t, static_cast<std::size_t>(Key::kCount)> bytes{};

  std::uint64_t& operator[](Key key) { return bytes.at(static_cast<std::size_t>(key)); }
  std::uint64_t operator[](Key key) const { return bytes.at(static_cast<std::size_t>(key)); }
};

using Charge = BytesBy<ChargePart>;

inline std::uint64_t total_of(const Charge& charge) {
  return std::accumulate(charge.bytes.begin(), charge.bytes.end(), std::uint64_t{0});
}

// The totals whose trends are judged. A process has the first four, and a cgroup all but the third.
enum class Level : std::uint8_t {
  kAnonymous,  // with what has been swapped out
  kShared,
  kAddressSpace,  // private and writable, resident or not
  kKernel,
  kSocket,
  kUnreclaimable,  // all that the kernel cannot drop to stay under a limit
  kCount,
};

using Levels = BytesBy<Level>;

inline void keep_lower(Levels& lows, const Levels& other) {
  for (std::size_t index = 0; index < lows.bytes.size(); ++index)
    lows.bytes.at(index) = std::min(lows.bytes.at(index), other.bytes.at(index));
}

}  // namespace livebytes
