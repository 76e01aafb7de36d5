#include "exporters/html/page_data.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/call_tree.h"
#include "base/text.h"
#include "exporters/html/page_findings.h"
#include "exporters/html/page_summary.h"

namespace livebytes {
namespace {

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

// A view's position here picks its colour, so this build's own are always listed.
std::vector<View> page_views(const Timeline& timeline) {
  ViewSet views;
  for (const ViewInfo& info : kViews) views.emplace(info);
  for (const auto& [owner, track] : timeline.tracks) {
    for (const auto& [view, totals] : track.views) views.insert(view);
  }
  return {views.begin(), views.end()};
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

// The page has the same list.
int flags_of(const Stack& stack) {
  enum Flag : std::uint8_t { kEstimated = 1, kIncomplete = 2, kHeld = 4, kUnattributed = 8 };
  return (stack.estimated ? kEstimated : 0) | (stack.complete ? 0 : kIncomplete) |
         (ends_in_holder(*stack.frames) ? kHeld : 0) | (is_unattributed(stack) ? kUnattributed : 0);
}

// What sets a row apart from others with its frames and general labels.
std::string tag_of(const Stack& stack) {
  if (!device_of(stack).empty()) return describe_device(stack.labels);
  if (is_copy_on_write(stack)) return "copied on write";
  const Evidence* evidence = stack.evidence.get();
  if (!evidence || is_unattributed(stack) || (evidence->type.empty() && evidence->holder.empty())) return "";
  return describe_blocks(evidence->type, evidence->holder);
}

PageJson stack_columns(const PageSubject& subject, const std::vector<View>& views, Captions& captions) {
  PageJson columns;
  const auto add_column = [&](const char* name, auto value_of) {
    PageJson& column = columns[name] = PageJson::array();
    for (const PageRow& row : subject.rows) column.push_back(value_of(row));
  };
  // By row, for what few rows have.
  const auto add_sparse = [&](const char* name, auto value_of) {
    PageJson& column = columns[name] = PageJson::object();
    for (std::size_t row = 0; row < subject.rows.size(); ++row) {
      const auto value = value_of(*subject.rows[row].stack);
      if (value != decltype(value){}) column[std::to_string(row)] = value;
    }
  };
  add_column("owner", [](const PageRow& row) { return number_of(row.stack->owner); });
  add_column("view", [&](const PageRow& row) { return std::ranges::find(views, row.stack->view) - views.begin(); });
  add_column("bytes", [](const PageRow& row) { return row.live ? row.stack->live_bytes : 0; });
  add_column("blocks", [](const PageRow& row) { return row.live ? row.stack->live_count : 0; });
  add_column("allocated", [](const PageRow& row) { return row.stack->allocated_bytes; });
  add_column("flags", [](const PageRow& row) { return flags_of(*row.stack); });
  add_column("blamed", [&](const PageRow& row) { return captions.number(captions.blamed(*row.stack)); });
  add_column("callee", [&](const PageRow& row) {
    const std::optional<std::uint32_t> callee = captions.callee(*row.stack);
    return callee ? std::int64_t{*callee} : -1;
  });
  add_sparse("tag", tag_of);
  add_sparse("observed", [](const Stack& stack) { return stack.evidence ? stack.evidence->observed_blocks : 0; });
  add_sparse("unreachable", [](const Stack& stack) { return stack.reach.unreachable_bytes; });
  if (subject.difference) {
    std::unordered_map<StackId, std::uint64_t> before;
    for (const StackChange& change : subject.difference->changes) before[change.stack.id] = change.count_before;
    add_column("blocksBefore", [&](const PageRow& row) { return before.at(row.stack->id); });
  }
  return columns;
}

}  // namespace

void write_html_data(const PageSubject& subject, const ByteSink& sink) {
  Captions captions;
  write_page_tree("brief", subject.rows, captions, &Captions::brief_path, sink);
  write_page_tree("whole", subject.rows, captions, &Captions::whole_path, sink);

  PageJson data = page_summary(subject);
  data["findings"] = page_findings(subject);
  const std::vector<View> views = page_views(subject.timeline);
  for (const View view : views) {
    data["views"].push_back({{"name", view->name},
                             {"counts", view->counts},
                             {"fromCensus", view->from_census},
                             {"pauses", view->pauses},
                             {"rank", view->growth_rank},
                             {"quiet", view->quiet}});
  }
  data["stacks"] = stack_columns(subject, views, captions);
  data["labels"] = PageJson::array();
  for (const auto& [name, place, kind] : captions.all()) data["labels"].push_back(PageJson::array({name, place, kind}));
  write_page_json("data", data, sink);

  sink(R"(<script type="text/plain" id="past">)");
  for (const PageRow& row : subject.rows) {
    sink((row.series == nullptr ? "" : pack_changes(*row.series, subject.timeline.times.size() - 1)) + ',');
  }
  sink("</script>\n");
}

}  // namespace livebytes
