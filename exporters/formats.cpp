#include "exporters/formats.h"

#include <array>

#include "base/text.h"
#include "exporters/prometheus/metrics.h"
#include "exporters/writers.h"

namespace livebytes {
namespace {

using Writer = void (*)(const Snapshot&, const ExportOptions&, const Sink&);

struct Format {
  std::string_view extension;
  Writer write;
};

void write_metrics(const Snapshot& snapshot, const ExportOptions& /*options*/, const Sink& sink) {
  sink(to_prometheus(snapshot));
}

// The first match decides, so an extension goes before any shorter one that it ends with.
constexpr std::array kFormats{
    Format{.extension = ".speedscope.json", .write = write_speedscope},
    Format{.extension = ".trace.json", .write = write_perfetto},
    Format{.extension = ".json", .write = write_json},
    Format{.extension = ".folded", .write = write_folded},
    Format{.extension = ".pb.gz", .write = write_pprof},
    Format{.extension = ".prom", .write = write_metrics},
    Format{.extension = ".csv", .write = write_csv},
    Format{.extension = ".svg", .write = write_svg},
    Format{.extension = ".html", .write = write_html},
};

Result<Writer> writer_for(const std::string& path) {
  const std::string lower = lowercase(path);
  std::string known;
  for (const Format& format : kFormats) {
    if (lower.ends_with(format.extension)) return format.write;
    known += known.empty() ? "" : ", ";
    known += format.extension;
  }
  return Error("unknown output format for '" + printable(path) + "'").with_hint("end the name with one of " + known);
}

std::string collect(Writer write, const Snapshot& snapshot, const ExportOptions& options) {
  std::string output;
  write(snapshot, options, [&](std::string_view bytes) { output += bytes; });
  return output;
}

}  // namespace

Status check_output_format(const std::string& path) {
  LB_TRY(writer_for(path));
  return {};
}

Status check_output(const std::string& path) {
  LB_TRY(check_output_format(path));
  return check_writable(path);
}

Status write_output(const std::string& path, const Snapshot& snapshot, const ExportOptions& options) {
  const Writer write = LB_TRY(writer_for(path));
  return stream_private_file(path, [&](const Sink& sink) { write(snapshot, options, sink); });
}

std::string to_json(const Snapshot& snapshot) { return collect(write_json, snapshot, {}); }
std::string to_html(const Snapshot& snapshot, const ExportOptions& options) {
  return collect(write_html, snapshot, options);
}
std::string to_pprof(const Snapshot& snapshot, View view) { return collect(write_pprof, snapshot, {.view = view}); }

}  // namespace livebytes
