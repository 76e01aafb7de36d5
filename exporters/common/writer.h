// What the writer of each format looks like. Writers stream, since an output can be far larger than its snapshot.
#pragma once

#include "base/output_file.h"
#include "model/snapshot.h"

namespace livebytes {

struct ExportOptions {
  View view = View::kHeap;  // for formats that hold one view
  bool live = false;        // the HTML page is served, and offers to refresh itself
};

using Writer = void (*)(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

inline std::string write_to_string(Writer write, const Snapshot& snapshot, const ExportOptions& options = {}) {
  std::string output;
  write(snapshot, options, [&](std::string_view bytes) { output += bytes; });
  return output;
}

}  // namespace livebytes
