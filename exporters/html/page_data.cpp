#include "exporters/html/page_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "analysis/call_tree.h"
#include "analysis/timeline.h"
#include "base/text.h"
#include "base/units.h"
#include "exporters/common/json_values.h"
#include "exporters/common/stack_outline.h"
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
    if (!live.contains(id) && timeline.tracks.contains(series.stack.owner))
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

// The page lists cgroups among the processes. Their usage includes those processes' RSS, so it is not drawn.
PageJson page_owner(const Snapshot& snapshot, const Owner& owner, const Timeline::Track& track) {
  PageJson views = PageJson::object();
  for (const auto& [view, totals] : track.views) views[std::string(name_of(view))] = totals;
  const Process* process = snapshot.process_of(owner);
  if (!process) return {{"id", number_of(owner)}, {"name", snapshot.title(owner)}, {"views", views}};

  const std::optional<Duration> census_age = snapshot.census_age(*process);
  PageJson rss = PageJson::array();
  for (const auto& bytes : track.rss) rss.push_back(bytes ? PageJson(*bytes) : PageJson());
  return {{"id", number_of(owner)},
          {"name", title_of(*process)},
          {"status", state_of(*process)},
          {"windows", process->mode == Mode::kWindows},
          {"censusAge", census_age ? PageJson(to_seconds(*census_age)) : PageJson()},
          {"bytes", process->rss_bytes},
          {"account", process->account.bytes},
          {"charge", charge_of(*process).bytes},
          {"warnings", json_of(process->warnings)},
          {"rss", rss},
          {"views", views}};
}

// A view's position here picks its colour, so this build's own are always listed.
std::vector<View> page_views(const Timeline& timeline) {
  ViewSet views;
  for (const ViewInfo& info : kViews) views.emplace(info);
  for (const auto& [owner, track] : timeline.tracks) {
    for (const auto& [view, totals] : track.views) views.insert(view);
  }
  return {views.begin(), views.end()};
}

PageJson page_finding(const Finding& finding, const Snapshot& snapshot, FrameNames& names) {
  PageJson stacks = PageJson::object();
  for (const auto& [name, occurrence] : finding.stacks) {
    PageJson& lines = stacks[printable(name)] = PageJson::array();
    for (const OutlineLine& line : outline_frames(occurrence.frames, names)) {
      lines.push_back(PageJson::array({line.text, line.place}));
    }
  }
  return {{"kind", name_of(finding.kind)},
          {"verdict", is_verdict(finding.kind)},
          {"process", number_of(finding.owner)},
          {"owner", snapshot.process_of(finding.owner) ? title_of(*snapshot.process_of(finding.owner))
                                                       : snapshot.title(finding.owner)},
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
      {"warnings", json_of(snapshot.warnings)},
      {"processes", PageJson::array()},
      {"cgroups", PageJson::array()},
      {"noFindings", snapshot.too_short_to_judge ? fmt::format("None yet: {}.", kTooShortToJudge) : "None."},
      {"findings", PageJson::array()}};
  for (const ChargePartInfo& part : kChargeParts) data["chargeParts"].push_back(part.name);
  for (const Cgroup& cgroup : snapshot.cgroups) {
    data["cgroups"].push_back(
        {{"name", title_of(cgroup)},
         {"status", cgroup.limit_bytes ? "limit " + format_bytes(*cgroup.limit_bytes) : "no limit"},
         {"charge", cgroup.parts.bytes}});
  }
  for (const AccountPartInfo& part : kAccountParts) data["parts"].push_back(part.words);
  for (const Duration time : timeline.times) data["times"].push_back(to_seconds(time));
  for (const auto& [owner, track] : timeline.tracks) data["processes"].push_back(page_owner(snapshot, owner, track));
  FrameNames names;
  for (const Finding& finding : snapshot.findings) data["findings"].push_back(page_finding(finding, snapshot, names));
  return data;
}

// With no "<" in it, nothing can end the element.
void write_page_json(std::string_view id, const PageJson& json, const ByteSink& sink) {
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

void write_page_tree(std::string_view id, const std::vector<PageRow>& rows, Captions& captions,
                     Captions::Path (Captions::*path_of)(const Stack&), const ByteSink& sink) {
  CallTree tree;
  std::vector<std::uint32_t> leaves;
  leaves.reserve(rows.size());
  for (const PageRow& row : rows) leaves.push_back(tree.add((captions.*path_of)(*row.stack)));
  sink(fmt::format(R"(<script type="application/json" id="{}">{{"parents":[{}],"labels":[{}],"leaves":[{}]}}</script>)",
                   id, fmt::join(tree.parents(), ","), fmt::join(tree.captions(), ","), fmt::join(leaves, ",")));
}

}  // namespace

void write_html_data(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  const Timeline timeline = timeline_of(snapshot);
  const std::vector<PageRow> rows = page_rows(snapshot, timeline);
  Captions captions;
  write_page_tree("brief", rows, captions, &Captions::brief_path, sink);
  write_page_tree("whole", rows, captions, &Captions::whole_path, sink);

  PageJson data = page_summary(snapshot, options, timeline);
  const std::vector<View> views = page_views(timeline);
  for (const View view : views)
    data["views"].push_back({{"name", view->name}, {"counts", view->counts}, {"fromCensus", view->from_census}});
  data["labels"] = PageJson::array();
  for (const auto& [name, place, kind] : captions.all()) data["labels"].push_back(PageJson::array({name, place, kind}));
  const auto add_column = [&](const char* name, auto value_of) {
    PageJson& column = data["stacks"][name] = PageJson::array();
    for (const PageRow& row : rows) column.push_back(value_of(row));
  };
  add_column("process", [](const PageRow& row) { return number_of(row.stack->owner); });
  add_column("view", [&](const PageRow& row) { return std::ranges::find(views, row.stack->view) - views.begin(); });
  add_column("bytes", [](const PageRow& row) { return row.live ? row.stack->live_bytes : 0; });
  add_column("blocks", [](const PageRow& row) { return row.live ? row.stack->live_count : 0; });
  add_column("allocated", [](const PageRow& row) { return row.stack->allocated_bytes; });
  add_column("flags",
             [](const PageRow& row) { return (row.stack->estimated ? 1 : 0) + (row.stack->complete ? 0 : 2); });
  // By row, for the few that have any.
  data["evidence"] = PageJson::object();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (const Evidence* evidence = rows[row].stack->evidence.get())
      data["evidence"][std::to_string(row)] =
          PageJson::array({evidence->observed_blocks, describe_evidence(*evidence)});
  }
  write_page_json("data", data, sink);

  sink(R"(<script type="text/plain" id="past">)");
  for (const PageRow& row : rows) {
    sink((row.series == nullptr ? "" : pack_changes(*row.series, timeline.times.size() - 1)) + ',');
  }
  sink("</script>\n");
}

}  // namespace livebytes
