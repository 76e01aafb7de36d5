// A profile that keeps within the limits that Pyroscope has by default. Parca's are wider.
#pragma once

#include "exporters/pprof/profile_writer.h"

namespace livebytes {

// Before compression. Pyroscope's rate limit lets no more than 2 MiB through at once, labels included.
inline constexpr std::size_t kMostStoreBytes = 1900 << 10;
// A string label of a sample becomes one of its series, whose values can be this long.
inline constexpr std::size_t kMostStoreTextBytes = 2048;

// The samples that have no room are summed, with their `allocated` figures only if `sums_allocated` is set.
// Returns the size before compression.
std::size_t write_store_profile(const Snapshot& snapshot, ProfileHeader header, std::vector<ProfileSample> samples,
                                bool sums_allocated, const ByteSink& sink);

}  // namespace livebytes
