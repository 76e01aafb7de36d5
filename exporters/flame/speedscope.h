// speedscope's own format: a profile a view, weighted by live bytes.
#pragma once

#include "exporters/common/writer.h"

namespace livebytes {

void write_speedscope(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
