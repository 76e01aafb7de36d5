#include "exporters/csv/csv.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/call_tree.h"
#include "base/text.h"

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

void write_csv(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  const auto is_shown = [&](const Stack& stack) { return stack.view == options.view && holds_memory(stack); };
  // Scripts may count on the usual columns being all that there are, so these two come only with rows that need them.
  const bool has_more_columns = std::ranges::any_of(snapshot.stacks, [&](const Stack& stack) {
    return is_shown(stack) && (snapshot.cgroup_of(stack.owner) || !label_text(stack.labels).empty());
  });
  sink(
      "pid,comm,view,device,live_bytes,live_count,allocated_bytes,allocated_count,age_seconds,estimated,complete,"
      "function,place,stack");
  sink(has_more_columns ? ",cgroup,labels" : "");
  sink(options.view == View::kInferred ? ",type,holder,observed_blocks\r\n" : "\r\n");
  Captions captions;
  for (const Stack& stack : snapshot.stacks) {
    if (!is_shown(stack)) continue;
    // Labels have a column of their own.
    Stack unlabelled = stack;
    unlabelled.labels.clear();
    std::string frames;
    for (const std::uint32_t caption : captions.whole_path(unlabelled)) {
      frames += frames.empty() ? "" : " > ";
      frames += captions.all()[caption].name;
    }
    const Caption site = captions.blamed(unlabelled);
    const Process* process = snapshot.process_of(stack.owner);
    const Cgroup* cgroup = snapshot.cgroup_of(stack.owner);
    sink(fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{},{}", process ? std::to_string(process->pid) : "",
                     csv_cell(process ? printable(process->comm) : ""), name_of(stack.view),
                     csv_cell(printable(device_of(stack))), stack.live_bytes, stack.live_count, stack.allocated_bytes,
                     stack.allocated_count, stack.age ? fmt::format("{:.3f}", to_seconds(*stack.age)) : "",
                     stack.estimated, stack.complete, csv_cell(site.name), csv_cell(site.place), csv_cell(frames)));
    if (has_more_columns)
      sink("," + csv_cell(cgroup ? printable(cgroup->path) : "") + "," + csv_cell(label_text(stack.labels)));
    if (const Evidence* evidence = stack.evidence.get()) {
      sink(fmt::format(",{},{},{}", csv_cell(printable(evidence->type)), csv_cell(printable(evidence->holder)),
                       evidence->observed_blocks));
    }
    sink("\r\n");
  }
}

void write_csv_changes(const Difference& difference, const ExportOptions& /*options*/, const ByteSink& sink) {
  Captions captions;
  sink("view,change_bytes,before_bytes,after_bytes,before_count,after_count,estimated,stack\r\n");
  for (const StackChange& change : difference.changes) {
    const Stack& stack = change.stack;
    sink(fmt::format("{},{},{},{},{},{},{},{}\r\n", name_of(stack.view), change.bytes(), change.bytes_before,
                     stack.live_bytes, change.count_before, stack.live_count, stack.estimated,
                     csv_cell(captions.folded_path(stack))));
  }
}

}  // namespace livebytes
