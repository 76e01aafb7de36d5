// Folded stacks, the input of flame graph tools: a line a stack, root first, then its live bytes.
#pragma once

#include "exporters/common/writer.h"
#include "model/comparison.h"

namespace livebytes {

void write_folded(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

// Two figures a line, as flamegraph.pl takes them for a differential graph.
void write_folded_changes(const Difference& difference, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
