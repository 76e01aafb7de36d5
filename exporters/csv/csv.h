// One view as CSV: a row a stack, safe to open in a spreadsheet.
#pragma once

#include "exporters/common/writer.h"
#include "model/comparison.h"

namespace livebytes {

void write_csv(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

// Every view of a difference.
void write_csv_changes(const Difference& difference, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
