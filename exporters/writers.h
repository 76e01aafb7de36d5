// The writer of each file format. They stream, since an output can be far larger than the snapshot behind it.
#pragma once

#include "base/output_file.h"
#include "exporters/formats.h"

namespace livebytes {

void write_json(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink);
void write_folded(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink);
void write_pprof(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink);
void write_csv(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink);
void write_svg(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink);
void write_speedscope(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink);
void write_perfetto(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink);
void write_html(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink);

// Blocks of zero bytes count too.
inline bool holds_memory(const Stack& stack) { return stack.live_count > 0 || stack.live_bytes > 0; }

}  // namespace livebytes
