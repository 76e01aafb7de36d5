// The output formats, and the choice among them by a file's extension.
#pragma once

#include <string>

#include "base/error.h"
#include "model/snapshot.h"

namespace livebytes {

struct ExportOptions {
  View view = View::kHeap;  // for formats that hold one view
  bool live = false;        // the HTML page is served, and offers to refresh itself
};

// Checks the extension alone, in any letter case.
Status check_output_format(const std::string& path);
// Checks the extension, and that the file can be written.
Status check_output(const std::string& path);
Status write_output(const std::string& path, const Snapshot& snapshot, const ExportOptions& options);

std::string to_json(const Snapshot& snapshot);
std::string to_html(const Snapshot& snapshot, const ExportOptions& options);
// Gzipped, as pprof files are.
std::string to_pprof(const Snapshot& snapshot, View view);

}  // namespace livebytes
