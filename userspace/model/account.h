// The parts of a process's RSS, which add up to it.
#pragma once

#include <cstdint>

#include "model/charge.h"

namespace livebytes {

enum class AccountPart : std::uint8_t {
  kManagedHeap,
  kMetaspace,
  kLiveHeap,
  kHeldByAllocator,
  kMappings,
  kFilesAndShared,
  kBeforeAttach,
  kUnexplained,
  kCount,
};

struct AccountPartInfo {
  AccountPart value;
  std::string_view name;   // in JSON
  std::string_view words;  // for people, after a size
};

inline constexpr auto kAccountParts = std::to_array<AccountPartInfo>({
    {AccountPart::kManagedHeap, "managed_heap", "managed heap"},
    {AccountPart::kMetaspace, "metaspace", "metaspace"},
    {AccountPart::kLiveHeap, "live_heap", "live heap"},
    {AccountPart::kHeldByAllocator, "held_by_allocator", "held by the allocator"},
    {AccountPart::kMappings, "mappings", "mappings"},
    {AccountPart::kFilesAndShared, "files_and_shared", "files and shared"},
    {AccountPart::kBeforeAttach, "before_attach", "from before"},
    {AccountPart::kUnexplained, "unexplained", "unexplained"},
});
static_assert(covers_its_enum(kAccountParts));

using RssAccount = BytesBy<AccountPart>;

}  // namespace livebytes
