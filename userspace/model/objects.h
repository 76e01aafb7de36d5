// What a census tells of a heap: the names in a row of the objects view, each block's reach, and the allocator's sums.
#pragma once

#include <optional>

#include "base/clock.h"
#include "base/enum_table.h"
#include "model/frame.h"
#include "model/labels.h"

namespace livebytes {

enum class Reach : std::uint8_t { kReachable, kUnreachable, kUnknown, kCount };

struct ReachInfo {
  Reach value;
  std::string_view name;
};

inline constexpr auto kReaches = std::to_array<ReachInfo>({
    {Reach::kReachable, "reachable"},
    {Reach::kUnreachable, "unreachable"},
    {Reach::kUnknown, "unknown"},
});
static_assert(covers_its_enum(kReaches));

constexpr std::string_view name_of(Reach reach) { return kReaches.at(static_cast<std::size_t>(reach)).name; }

// Labels of each row of the objects view. A size is like "24 B" or "16-32 KiB".
inline constexpr const char* kReachLabel = "reach";
inline constexpr const char* kSizeLabel = "size";
// Of each row of the threads view: its id.
inline constexpr const char* kThreadLabel = "thread";

// Most programs lose a few blocks as they start, so less than this is no finding.
inline constexpr std::uint64_t kLeastLostBytes = 64 << 10;

enum class Nature : std::uint8_t {
  kNative,
  kPythonObject,
  kPythonData,  // no object itself: a dictionary's table, a list's array or an array's buffer
};

struct KindTrait {
  Nature nature = Nature::kNative;
  std::uint8_t type_tag = 0;  // of an object's type, as the probes see it; 0 if several have its name
};

// The type that such blocks are shown under.
inline std::string data_of(std::string_view python_type) { return "data of " + std::string(python_type); }

// These are empty where the frames have none, or only a description in brackets such as "[string]".
std::string_view type_in(const Frames& frames);
std::string_view holder_in(const Frames& frames);

// Printable: "Session under g_sessions", "blocks under g_cache", or just "blocks".
std::string describe_blocks(std::string_view type, std::string_view holder);

// What a row of the inferred view rests on.
struct Evidence {
  std::string type, holder;           // of its blocks; empty where unknown
  std::uint64_t observed_blocks = 0;  // that were seen being made there. With none, it has no stack
};

// Printable: "Session under g_sessions, from 12 observed blocks".
std::string describe_evidence(const Evidence& evidence);

struct ReachSums {
  std::uint64_t reachable_bytes = 0;
  std::uint64_t unreachable_bytes = 0;
  std::uint64_t unreachable_count = 0;
};

struct AllocatorAccount {
  std::string name;  // of the one with most in use, where there are several
  // As the allocator itself counts: with its headers, and with the freed blocks that its threads have cached.
  std::uint64_t in_use_bytes = 0;
  std::uint64_t cached_bytes = 0;
  // The rest count only what is in memory.
  std::uint64_t free_bytes = 0;
  std::uint64_t fragmented_bytes = 0;  // the part of that on pages with blocks in use, which no trimming gives back
  std::uint64_t resident_bytes = 0;
  // Of pymalloc's pools, which none of the above has.
  std::uint64_t pool_bytes = 0;
  std::uint64_t pool_free_bytes = 0;
  Duration measured_at{};    // from the start of the trace
  bool stayed_free = false;  // inspect has watched the free memory for a moment, and it was not used

  [[nodiscard]] std::uint64_t all_free_bytes() const { return free_bytes + pool_free_bytes; }
  [[nodiscard]] std::uint64_t all_resident_bytes() const { return resident_bytes + pool_bytes + pool_free_bytes; }
};

// An allocator needs some free memory to work with.
inline bool keeps_much_free(std::uint64_t free_bytes, std::uint64_t live_bytes) {
  constexpr std::uint64_t kLeastKept = 16 << 20;
  return free_bytes >= std::max(kLeastKept, live_bytes / 2);
}

// The reach of blocks by their addresses, to join with a trace's table.
class BlockReach {
 public:
  explicit BlockReach(Duration began) : began_(began) {}

  // In order of address.
  void add(std::uint64_t address, std::uint64_t usable_size, Reach reach);
  // For a block that is still in use, with the time of its allocation on the monotonic clock.
  [[nodiscard]] Reach of(std::uint64_t address, std::uint64_t requested_size, Duration born) const;

 private:
  // Blocks of one reach with none of another between them. Reachable ones need none.
  struct Run {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    Reach reach{};
  };

  Duration began_;
  std::vector<Run> runs_;
  Reach last_ = Reach::kReachable;
};

}  // namespace livebytes
