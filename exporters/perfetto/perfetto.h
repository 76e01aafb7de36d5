// Chrome's trace format, for Perfetto: counters of RSS and of each view, and findings as instants.
#pragma once

#include "exporters/common/writer.h"

namespace livebytes {

void write_perfetto(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
