// One view as a flame graph in SVG, with no script.
#pragma once

#include "exporters/common/writer.h"

namespace livebytes {

void write_svg(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
