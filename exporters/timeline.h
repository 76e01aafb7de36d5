// Each process's RSS and the total of each view over time, ending in the snapshot itself.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/snapshot.h"

namespace livebytes {

struct Timeline {
  // Each list has a value for each time.
  struct Track {
    std::vector<std::optional<std::uint64_t>> rss;  // unset before the process began and after it was seen to end
    std::map<View, std::vector<std::uint64_t>> views;
  };

  // All but the last are the first points of the snapshot's history.
  std::vector<Duration> times;
  std::map<ProcessId, Track> tracks;
};

Timeline timeline_of(const Snapshot& snapshot);

}  // namespace livebytes
