#include "exporters/html_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "base/text.h"
#include "exporters/call_tree.h"
#include "exporters/stack_outline.h"
#include "exporters/timeline.h"
#include "model/history.h"

namespace livebytes {
namespace {

using PageJson = nlohmann::json;

struct PageRow {
  const Stack* stack;
  const History::Series* series;  // may be null
  bool live;
};

// The stacks that hold something now, then those that did.
std::vector<PageRow> page_rows(const Snapshot& snapshot, const Timeline& timeline) {
  std::vector<PageRow> rows;
  std::unordered_set<StackId> live;
  for (const Stack& stack : snapshot.stacks) {
    if (holds_memory(stack)) rows.push_back({&stack, nullptr, true});
  }
  if (!snapshot.history) return rows;
  const auto& all = snapshot.history->series();
  for (PageRow& row : rows) {
    live.insert(row.stack->id);
    if (const auto found = all.find(row.stack->id); found != all.end()) row.series = &found->second;
  }
  for (const auto& [id, series] : all) {
    if (!live.contains(id) && timeline.tracks.contains(series.stack.process))
      rows.push_back({&series.stack, &series, false});
  }
  std::sort(rows.begin() + std::ssize(live), rows.end(), [](auto& a, auto& b) { return a.stack->id < b.stack->id; });
  return rows;
}

// Five bits a digit, lowest first; the sixth says that more follow.
void pack_number(std::string& text, std::uint64_t number) {
  for (; number >= 32; number >>= 5) text += kBase64Digits[32 | (number & 31)];
  text += kBase64Digits[number];
}

// A change is its size times 4, plus 2 for a fall, plus 1 if a count of unchanged points before it follows.
std::string pack_changes(const History::Series& series, std::size_t points) {
  std::string text;
  std::uint64_t bytes = 0;
  std::uint32_t next = 0;
  for (const auto& [point, now] : series.changes) {
    if (point >= points) break;
    pack_number(text, (now < bytes ? (bytes - now) * 4 + 2 : (now - bytes) * 4) + (point == next ? 0 : 1));
    if (point != next) pack_number(text, point - next);
    bytes = now;
    next = point + 1;
  }
  return text;
}

PageJson page_warnings(const std::vector<Warning>& warnings) {
  PageJson list = PageJson::array();
  for (const Warning& warning : warnings) {
    list.push_back({{"message", printable(warning.message)}, {"remedy", printable(warning.remedy)}});
  }
  return list;
}

std::string page_status(const Process& process) {
  if (!process.exit) return "running";
  const Exit& exit = *process.exit;
  if (exit.oom_killed) return "killed for lack of memory";
  if (exit.signal) return fmt::format("ended by signal {}", *exit.signal);
  return exit.code ? fmt::format("exited with {}", *exit.code) : "ended";
}

PageJson page_process(const Process& process, const Timeline::Track& track) {
  PageJson rss = PageJson::array();
  for (const auto& bytes : track.rss) rss.push_back(bytes ? PageJson(*bytes) : PageJson());
  PageJson views = PageJson::object();
  for (const auto& [view, totals] : track.views) views[std::string(name_of(view))] = totals;
  const RssAccount& account = process.account;
  return {{"id", process.id},
          {"name", fmt::format("{} ({}){}", printable(process.comm), process.pid,
                               process.rank ? fmt::format(" rank {}", *process.rank) : "")},
          {"status", page_status(process)},
          {"windows", process.mode == Mode::kWindows},
          {"bytes", process.rss_bytes},
          {"account",
           {account.live_heap, account.held_by_allocator, account.mappings, account.files_and_shared,
            account.before_attach, account.unexplained}},
          {"warnings", page_warnings(process.warnings)},
          {"rss", rss},
          {"views", views}};
}

PageJson page_finding(const Finding& finding, FrameNames& names) {
  PageJson stacks = PageJson::object();
  for (const auto& [name, occurrence] : finding.stacks) {
    PageJson& lines = stacks[printable(name)] = PageJson::array();
    for (const OutlineLine& line : outline_frames(occurrence.frames, names)) {
      lines.push_back(PageJson::array({line.text, line.place}));
    }
  }
  return {{"kind", printable(finding.kind)},
          {"process", finding.process},
          {"message", printable(finding.message)},
          {"count", finding.count},
          {"view", finding.view ? name_of(*finding.view) : ""},
          {"stacks", stacks}};
}

PageJson page_summary(const Snapshot& snapshot, const ExportOptions& options, const Timeline& timeline) {
  PageJson data{
      {"live", options.live},
      {"view", name_of(options.view)},
      {"started", snapshot.started.time_since_epoch() / std::chrono::milliseconds(1)},
      {"sampleBytes", snapshot.sample_bytes},
      {"lost", {{"blocks", snapshot.lost.blocks}, {"stacks", snapshot.lost.stacks}, {"events", snapshot.lost.events}}},
      {"warnings", page_warnings(snapshot.warnings)},
      {"processes", PageJson::array()},
      {"findings", PageJson::array()}};
  for (const ViewInfo& view : kViews) data["views"].push_back({{"name", view.name}, {"counts", view.counts}});
  for (const Duration time : timeline.times) data["times"].push_back(to_seconds(time));
  for (const Process& process : snapshot.processes) {
    data["processes"].push_back(page_process(process, timeline.tracks.at(process.id)));
  }
  FrameNames names;
  for (const Finding& finding : snapshot.findings) data["findings"].push_back(page_finding(finding, names));
  return data;
}

// With no "<" in it, nothing can end the element.
void write_page_json(std::string_view id, const PageJson& json, const Sink& sink) {
  std::string text = fmt::format(R"(<script type="application/json" id="{}">)", id);
  for (const char letter : json.dump()) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  sink(text + "</script>\n");
}

void write_page_tree(std::string_view id, const std::vector<PageRow>& rows, FrameLabels& labels,
                     FrameLabels::Path (FrameLabels::*path_of)(const Stack&), const Sink& sink) {
  CallTree tree;
  std::vector<std::uint32_t> leaves;
  leaves.reserve(rows.size());
  for (const PageRow& row : rows) leaves.push_back(tree.add((labels.*path_of)(*row.stack)));
  sink(fmt::format(R"(<script type="application/json" id="{}">{{"parents":[{}],"labels":[{}],"leaves":[{}]}}</script>)",
                   id, fmt::join(tree.parents(), ","), fmt::join(tree.labels(), ","), fmt::join(leaves, ",")));
}

}  // namespace

void write_html_data(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink) {
  const Timeline timeline = timeline_of(snapshot);
  const std::vector<PageRow> rows = page_rows(snapshot, timeline);
  FrameLabels labels;
  write_page_tree("brief", rows, labels, &FrameLabels::brief_path, sink);
  write_page_tree("whole", rows, labels, &FrameLabels::whole_path, sink);

  PageJson data = page_summary(snapshot, options, timeline);
  data["labels"] = PageJson::array();
  for (const auto& [name, place, kind] : labels.labels())
    data["labels"].push_back(PageJson::array({name, place, kind}));
  const auto add_column = [&](const char* name, auto value_of) {
    PageJson& column = data["stacks"][name] = PageJson::array();
    for (const PageRow& row : rows) column.push_back(value_of(row));
  };
  add_column("process", [](const PageRow& row) { return row.stack->process; });
  add_column("view", [](const PageRow& row) { return row.stack->view; });
  add_column("bytes", [](const PageRow& row) { return row.live ? row.stack->live_bytes : 0; });
  add_column("blocks", [](const PageRow& row) { return row.live ? row.stack->live_count : 0; });
  add_column("allocated", [](const PageRow& row) { return row.stack->allocated_bytes; });
  add_column("flags",
             [](const PageRow& row) { return (row.stack->estimated ? 1 : 0) + (row.stack->complete ? 0 : 2); });
  write_page_json("data", data, sink);

  sink(R"(<script type="text/plain" id="past">)");
  for (const PageRow& row : rows) {
    sink((row.series == nullptr ? "" : pack_changes(*row.series, timeline.times.size() - 1)) + ',');
  }
  sink("</script>\n");
}

}  // namespace livebytes
