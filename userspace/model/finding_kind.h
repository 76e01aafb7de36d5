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
  constexpr FindingKindInfo(FindingKind kind, std::string_view kind_name, FindingClass kind_class, int kind_gravity)
      : value(kind), name(kind_name), finding_class(kind_class), gravity(kind_gravity) {}

  FindingKind value;
  std::string_view name;
  FindingClass finding_class;
  int gravity;  // reports show the lowest first; 0 is for what damages the heap
};

inline constexpr auto kFindingKinds = std::to_array<FindingKindInfo>({
    {FindingKind::kGrowth, "growth", FindingClass::kVerdict, 5},
    {FindingKind::kRetention, "retention", FindingClass::kVerdict, 7},
    {FindingKind::kCopyOnWrite, "copy_on_write", FindingClass::kVerdict, 7},
    {FindingKind::kCgroupGrowth, "cgroup_growth", FindingClass::kVerdict, 5},
    {FindingKind::kUnreachable, "unreachable", FindingClass::kVerdict, 6},
    {FindingKind::kHeapCorruption, "heap_corruption", FindingClass::kEvent, 1},
    {FindingKind::kFailedAllocation, "failed_allocation", FindingClass::kEvent, 4},
    {FindingKind::kRuntimeError, "runtime_error", FindingClass::kEvent, 4},
    {FindingKind::kDoubleFree, "double_free", FindingClass::kEvent, 0},
    {FindingKind::kInvalidFree, "invalid_free", FindingClass::kEvent, 0},
    {FindingKind::kMismatchedFree, "mismatched_free", FindingClass::kEvent, 3},
    {FindingKind::kWriteAfterFree, "write_after_free", FindingClass::kEvent, 0},
    {FindingKind::kFatalSignal, "fatal_signal", FindingClass::kDeath, 2},
    {FindingKind::kOomKill, "oom_kill", FindingClass::kDeath, 2},
});
static_assert(covers_its_enum(kFindingKinds));

constexpr const FindingKindInfo& info_of(FindingKind kind) { return kFindingKinds.at(static_cast<std::size_t>(kind)); }
constexpr std::string_view name_of(FindingKind kind) { return info_of(kind).name; }
constexpr bool is_verdict(FindingKind kind) { return info_of(kind).finding_class == FindingClass::kVerdict; }
constexpr bool is_misuse(FindingKind kind) { return info_of(kind).gravity == 0; }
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
