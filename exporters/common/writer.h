// What the writer of each format looks like. Writers stream, since an output can be far larger than its snapshot.
#pragma once

#include "base/output_file.h"
#include "model/snapshot.h"

namespace livebytes {

struct ExportOptions {
  View view = View::kHeap;       // for formats that hold one view
  bool view_was_chosen = false;  // by the user, so the HTML page opens on it whatever the targets do
  // Between snapshots, if the HTML page is served and so keeps itself up to date.
  std::optional<Duration> live_interval;

  auto operator<=>(const ExportOptions&) const = default;
};

using Writer = void (*)(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

inline std::string write_to_string(Writer write, const Snapshot& snapshot, const ExportOptions& options = {}) {
  std::string output;
  write(snapshot, options, [&](std::string_view bytes) { output += bytes; });
  return output;
}

}  // namespace livebytes
