#include "exporters/files/formats.h"

#include <array>

#include "base/text.h"
#include "exporters/csv/csv.h"
#include "exporters/flame/folded.h"
#include "exporters/flame/speedscope.h"
#include "exporters/flame/svg.h"
#include "exporters/html/html.h"
#include "exporters/json/difference.h"
#include "exporters/json/json.h"
#include "exporters/perfetto/perfetto.h"
#include "exporters/pprof/pprof.h"
#include "exporters/prometheus/metrics.h"

namespace livebytes {
namespace {

struct Format {
  std::string_view extension;
  Writer write;
  void (*write_changes)(const Difference&, const ExportOptions&, const ByteSink&) = nullptr;
};

// The first match decides, so an extension goes before any shorter one that it ends with.
constexpr std::array kFormats{
    Format{.extension = ".speedscope.json", .write = write_speedscope},
    Format{.extension = ".trace.json", .write = write_perfetto},
    Format{.extension = ".json", .write = write_json, .write_changes = write_json_changes},
    Format{.extension = ".folded", .write = write_folded, .write_changes = write_folded_changes},
    Format{.extension = ".pb.gz", .write = write_pprof},
    Format{.extension = ".prom", .write = write_metrics},
    Format{.extension = ".csv", .write = write_csv, .write_changes = write_csv_changes},
    Format{.extension = ".svg", .write = write_svg},
    Format{.extension = ".html", .write = write_html, .write_changes = write_html_changes},
};

// Null if there is none.
const Format* format_of(const std::string& path) {
  const std::string lower = lowercase(path);
  const auto* found =
      std::ranges::find_if(kFormats, [&](const Format& format) { return lower.ends_with(format.extension); });
  return found == kFormats.end() ? nullptr : found;
}

std::string advice_on_names(bool for_difference) {
  std::string known;
  for (const Format& format : kFormats) {
    if (!for_difference || format.write_changes) known.append(known.empty() ? "" : ", ").append(format.extension);
  }
  return "end the name with one of " + known;
}

}  // namespace

Status check_output_format(const std::string& path) {
  if (format_of(path)) return {};
  return Error("unknown output format for '" + printable(path) + "'").with_hint(advice_on_names(false));
}

Status check_difference_format(const std::string& path) {
  if (const Format* format = format_of(path); format && format->write_changes) return {};
  return Error("the format of '" + printable(path) + "' cannot hold a difference").with_hint(advice_on_names(true));
}

Status check_output(const std::string& path) {
  LB_TRY(check_output_format(path));
  return check_writable(path);
}

Status write_output(const std::string& path, const Snapshot& snapshot, const ExportOptions& options) {
  LB_TRY(check_output_format(path));
  return stream_private_file(path, [&](const ByteSink& sink) { format_of(path)->write(snapshot, options, sink); });
}

Status write_difference(const std::string& path, const Difference& difference, const ExportOptions& options) {
  LB_TRY(check_difference_format(path));
  return stream_private_file(path,
                             [&](const ByteSink& sink) { format_of(path)->write_changes(difference, options, sink); });
}

}  // namespace livebytes
