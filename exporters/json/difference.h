// A difference as JSON, with each change on a line of its own.
#pragma once

#include "exporters/common/writer.h"
#include "model/comparison.h"

namespace livebytes {

void write_json_changes(const Difference& difference, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
