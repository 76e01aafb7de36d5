// One view as a gzipped pprof profile, to Go's conventions for heap profiles.
#pragma once

#include "exporters/common/writer.h"

namespace livebytes {

void write_pprof(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
