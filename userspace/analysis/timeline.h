// Each owner's RSS and the total of each view over time, ending in the snapshot itself.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/snapshot.h"

namespace livebytes {

struct Timeline {
  // Each list has a value for each time.
  struct Track {
    std::vector<std::optional<std::uint64_t>> rss;  // a cgroup's usage; unset before its owner began
    std::map<View, std::vector<std::uint64_t>> views;
    // The first time at which a past process had ended, or else the number of times. From there on it has no RSS, and
    // nothing in any view.
    std::size_t end = 0;
  };

  // All but the last are the first points of the snapshot's history.
  std::vector<Duration> times;
  std::map<Owner, Track> tracks;
};

Timeline timeline_of(const Snapshot& snapshot);

}  // namespace livebytes
