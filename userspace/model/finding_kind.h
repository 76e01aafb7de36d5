// Every kind of finding.
#pragma once

#include <cstdint>

#include "base/enum_table.h"

namespace livebytes {

enum class FindingKind : std::uint8_t {
  kGrowth,
  kRetention,
  kCopyOnWrite,
  kCgroupGrowth,
  kUnreachable,
  kHeapCorruption,
  kFailedAllocation,
  kRuntimeError,
  kDoubleFree,
  kInvalidFree,
  kMismatchedFree,
  kWriteAfterFree,
  kFatalSignal,
  kOomKill,
  kCount,
};

enum class FindingClass : std::uint8_t {
  kVerdict,  // drawn afresh from the figures at each snapshot
  kEvent,    // seen to happen
  kDeath,    // an event that ended its process
};

struct FindingKindInfo {
  constexpr FindingKindInfo(FindingKind kind, std::string_view kind_name, FindingClass kind_class)
      : value(kind), name(kind_name), finding_class(kind_class) {}

  FindingKind value;
  std::string_view name;
  FindingClass finding_class;
};

inline constexpr auto kFindingKinds = std::to_array<FindingKindInfo>({
    {FindingKind::kGrowth, "growth", FindingClass::kVerdict},
    {FindingKind::kRetention, "retention", FindingClass::kVerdict},
    {FindingKind::kCopyOnWrite, "copy_on_write", FindingClass::kVerdict},
    {FindingKind::kCgroupGrowth, "cgroup_growth", FindingClass::kVerdict},
    {FindingKind::kUnreachable, "unreachable", FindingClass::kVerdict},
    {FindingKind::kHeapCorruption, "heap_corruption", FindingClass::kEvent},
    {FindingKind::kFailedAllocation, "failed_allocation", FindingClass::kEvent},
    {FindingKind::kRuntimeError, "runtime_error", FindingClass::kEvent},
    {FindingKind::kDoubleFree, "double_free", FindingClass::kEvent},
    {FindingKind::kInvalidFree, "invalid_free", FindingClass::kEvent},
    {FindingKind::kMismatchedFree, "mismatched_free", FindingClass::kEvent},
    {FindingKind::kWriteAfterFree, "write_after_free", FindingClass::kEvent},
    {FindingKind::kFatalSignal, "fatal_signal", FindingClass::kDeath},
    {FindingKind::kOomKill, "oom_kill", FindingClass::kDeath},
});
static_assert(covers_its_enum(kFindingKinds));

constexpr const FindingKindInfo& info_of(FindingKind kind) { return kFindingKinds.at(static_cast<std::size_t>(kind)); }
constexpr std::string_view name_of(FindingKind kind) { return info_of(kind).name; }
constexpr bool is_verdict(FindingKind kind) { return info_of(kind).finding_class == FindingClass::kVerdict; }
constexpr bool is_death(FindingKind kind) { return info_of(kind).finding_class == FindingClass::kDeath; }

// How sure a verdict is of whose memory it tells.
enum class Basis : std::uint8_t {
  kMeasured,      // a table of blocks or mappings shows the owner
  kInferred,      // other evidence points to it
  kUnattributed,  // no owner is known
  kCount,
};

struct BasisInfo {
  Basis value;
  std::string_view name;
};

inline constexpr auto kBases = std::to_array<BasisInfo>({
    {Basis::kMeasured, "measured"},
    {Basis::kInferred, "inferred"},
    {Basis::kUnattributed, "unattributed"},
});
static_assert(covers_its_enum(kBases));

constexpr std::string_view name_of(Basis basis) { return kBases.at(static_cast<std::size_t>(basis)).name; }

}  // namespace livebytes
