// What a finding is about: the part of the memory, and the stack that made it.
#pragma once

#include "model/snapshot.h"

namespace livebytes {

// What a finding's `part` can be, beside the name of a ChargePart or of a runtime's second part.
inline constexpr const char* kAddressSpacePart = "address_space";
inline constexpr const char* kMappingsPart = "mappings";
inline constexpr const char* kDevicePart = "device";
inline constexpr const char* kManagedHeapPart = "managed_heap";

// Of a process or of a cgroup.
inline bool is_any_growth(const Finding& finding) {
  return finding.kind == FindingKind::kGrowth || finding.kind == FindingKind::kCgroupGrowth;
}

inline bool is_of_part(const Finding& finding, ChargePart part) { return finding.part == info_of(part).name; }

// Address space costs nothing until it runs out.
inline bool is_of_address_space(const Finding& finding) {
  return finding.part == kAddressSpacePart || finding.part == kMappingsPart;
}

inline bool is_of_host_memory(const Finding& finding) {
  return !is_of_address_space(finding) && finding.part != kDevicePart;
}

// Null if it does not tell where its memory was allocated.
inline const Frames* allocating_frames(const Finding& finding) {
  const auto found = finding.stacks.find("allocated");
  return found == finding.stacks.end() ? nullptr : &found->second.frames;
}

}  // namespace livebytes
