// The whole snapshot as JSON, with each process, stack and finding on a line of its own.
#pragma once

#include "exporters/common/writer.h"

namespace livebytes {

void write_json(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
