// Names the frames that a recording has only by address, from debug files that are at hand now.
#pragma once

#include "model/snapshot.h"
#include "symbols/symbolizer.h"

namespace livebytes {

struct DebugPlaces {
  std::vector<std::string> paths;  // files and folders, besides the system's
  std::vector<std::string> debuginfod_urls;
};

// Files are matched by build id alone. It waits for the servers.
void name_recorded_frames(Snapshot& snapshot, const DebugPlaces& places);

}  // namespace livebytes
