// The HTML report: the files of page/ and the snapshot's data, in one page.
#pragma once

#include "exporters/common/writer.h"
#include "model/comparison.h"

namespace livebytes {

void write_html(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);
void write_html_changes(const Difference& difference, const ExportOptions& options, const ByteSink& sink);

// The served page without any data. It asks for the token, and fetches the data with it.
std::string locked_html();

}  // namespace livebytes
