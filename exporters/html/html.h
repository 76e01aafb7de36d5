// The HTML report: the files of page/ and the snapshot's data, in one page.
#pragma once

#include "exporters/common/writer.h"

namespace livebytes {

void write_html(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
