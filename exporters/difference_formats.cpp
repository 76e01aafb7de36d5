#include "exporters/difference_formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/output_file.h"
#include "base/text.h"
#include "model/names.h"

namespace livebytes {
namespace {

std::string root_first_path(const Stack& stack, FrameNames& names) {
  std::string path(stack.frames->empty() ? kLostStackFrame : stack.complete ? "" : kIncompleteFrame);
  for (auto frame = stack.frames->rbegin(); frame != stack.frames->rend(); ++frame) {
    std::string name = names.of(*frame).text;
    std::replace(name.begin(), name.end(), ';', ':');
    path += (path.empty() ? "" : ";") + name;
  }
  return path;
}

// Two figures a line, as flamegraph.pl takes them for a differential graph.
void write_folded_changes(const Difference& difference, const ExportOptions& options, const Sink& sink) {
  FrameNames names;
  const bool estimated = std::any_of(
      difference.changes.begin(), difference.changes.end(),
      [&](const StackChange& change) { return change.stack.view == options.view && change.stack.estimated; });
  for (const StackChange& change : difference.changes) {
    if (change.stack.view != options.view) continue;
    sink(fmt::format("{}{} {} {}\n", estimated ? "[estimated];" : "", root_first_path(change.stack, names),
                     change.bytes_before, change.stack.live_bytes));
  }
}

void write_csv_changes(const Difference& difference, const ExportOptions& /*options*/, const Sink& sink) {
  FrameNames names;
  sink("view,change_bytes,before_bytes,after_bytes,before_count,after_count,estimated,stack\r\n");
  for (const StackChange& change : difference.changes) {
    const Stack& stack = change.stack;
    const std::string path = root_first_path(stack, names);
    // A spreadsheet would run it as a formula.
    std::string cell = trim(path).find_first_of("=+-@") == 0 ? "'" : "";
    for (const char letter : path) cell.append(letter == '"' ? 2 : 1, letter);
    sink(fmt::format("{},{},{},{},{},{},{},\"{}\"\r\n", name_of(stack.view), change.bytes(), change.bytes_before,
                     stack.live_bytes, change.count_before, stack.live_count, stack.estimated, cell));
  }
}

std::string json_text(std::string_view text) { return text.empty() ? "null" : nlohmann::json(printable(text)).dump(); }

void write_json_changes(const Difference& difference, const ExportOptions& /*options*/, const Sink& sink) {
  sink(R"({"format_version":1,"warnings":[)");
  const char* separator = "";
  for (const Warning& warning : difference.snapshot.warnings) {
    sink(fmt::format(R"({}{{"message":{},"remedy":{}}})", std::exchange(separator, ","), json_text(warning.message),
                     json_text(warning.remedy)));
  }
  sink("],\n\"changes\":[");
  separator = "\n";
  for (const StackChange& change : difference.changes) {
    const Stack& stack = change.stack;
    sink(fmt::format(R"({}{{"view":"{}","change_bytes":{},"before_bytes":{},"after_bytes":{},"before_count":{},)"
                     R"("after_count":{},"estimated":{},"complete":{},"frames":[)",
                     std::exchange(separator, ",\n"), name_of(stack.view), change.bytes(), change.bytes_before,
                     stack.live_bytes, change.count_before, stack.live_count, stack.estimated, stack.complete));
    const char* comma = "";
    for (const FrameRef& frame : *stack.frames) {
      sink(fmt::format(R"({}{{"kind":"{}","function":{},"file":{},"line":{},"module":{}}})", std::exchange(comma, ","),
                       frame->kind == FrameKind::kPython ? "python" : "native", json_text(frame->function),
                       json_text(frame->file), frame->line == 0 ? "null" : std::to_string(frame->line),
                       json_text(frame->module ? frame->module->name : "")));
    }
    sink("]}");
  }
  sink("]}\n");
}

struct DifferenceFormat {
  std::string_view extension;
  // Null where the ordinary writer shows the difference, from the snapshot's history.
  void (*write)(const Difference&, const ExportOptions&, const Sink&);
};

constexpr std::array kDifferenceFormats{
    DifferenceFormat{".json", write_json_changes},
    DifferenceFormat{".csv", write_csv_changes},
    DifferenceFormat{".folded", write_folded_changes},
    DifferenceFormat{".html", nullptr},
};

Result<DifferenceFormat> difference_format_for(const std::string& path) {
  const std::string lower = lowercase(path);
  const bool other_json = lower.ends_with(".speedscope.json") || lower.ends_with(".trace.json");
  for (const DifferenceFormat& format : kDifferenceFormats) {
    if (!other_json && lower.ends_with(format.extension)) return format;
  }
  return Error("the format of '" + printable(path) + "' cannot hold a difference")
      .with_hint("end the name with .json, .csv, .folded or .html");
}

}  // namespace

Status check_difference_format(const std::string& path) {
  LB_TRY(difference_format_for(path));
  return {};
}

Status write_difference(const std::string& path, const Difference& difference, const ExportOptions& options) {
  const DifferenceFormat format = LB_TRY(difference_format_for(path));
  if (format.write == nullptr) return write_output(path, difference.snapshot, options);
  return stream_private_file(path, [&](const Sink& sink) { format.write(difference, options, sink); });
}

}  // namespace livebytes
