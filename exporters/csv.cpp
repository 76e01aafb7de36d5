// One view as CSV: a row a stack, safe to open in a spreadsheet.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "exporters/call_tree.h"
#include "exporters/writers.h"

namespace livebytes {
namespace {

std::string csv_cell(std::string_view text) {
  std::string cell = "\"";
  // A spreadsheet would run a cell that starts with one of these, quoted or not.
  if (trim(text).find_first_of("=+-@") == 0) cell += '\'';
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace

void write_csv(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink) {
  sink(
      "pid,comm,view,device,live_bytes,live_count,allocated_bytes,allocated_count,age_seconds,estimated,complete,"
      "function,place,stack\r\n");
  FrameLabels labels;
  for (const Stack& stack : snapshot.stacks) {
    if (stack.view != options.view || !holds_memory(stack)) continue;
    std::string frames;
    for (const std::uint32_t label : labels.whole_path(stack)) {
      frames += frames.empty() ? "" : " > ";
      frames += labels.labels()[label].name;
    }
    const FrameLabels::Path brief = labels.brief_path(stack);
    const auto is_own = [&](std::uint32_t label) { return labels.labels()[label].kind < FrameLabels::Kind::kLibrary; };
    const auto own = std::find_if(brief.rbegin(), brief.rend(), is_own);
    const FrameLabels::Label& site = labels.labels()[own == brief.rend() ? brief.back() : *own];
    const Process& process = snapshot.process(stack.process);
    sink(fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{},{}\r\n", process.pid, csv_cell(printable(process.comm)),
                     name_of(stack.view), csv_cell(printable(stack.device)), stack.live_bytes, stack.live_count,
                     stack.allocated_bytes, stack.allocated_count,
                     stack.age ? fmt::format("{:.3f}", to_seconds(*stack.age)) : "", stack.estimated, stack.complete,
                     csv_cell(site.name), csv_cell(site.place), csv_cell(frames)));
  }
}

}  // namespace livebytes
