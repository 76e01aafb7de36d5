// One view as a gzipped pprof profile, to Go's conventions for heap profiles.
#pragma once

#include "exporters/common/writer.h"
#include "exporters/pprof/profile_writer.h"

namespace livebytes {

ProfileSample sample_of(const Snapshot& snapshot, const Stack& stack);

// One that is served, as `live_interval` tells, keeps within the limits of the stores that scrape it.
void write_pprof(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
