#include "exporters/terminal/changes.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/standings.h"
#include "base/numbers.h"
#include "base/units.h"
#include "exporters/terminal/code_table.h"
#include "exporters/terminal/warnings.h"

namespace livebytes {
namespace {

struct ViewChange {
  std::uint64_t before = 0, after = 0;
  bool estimated = false;
  std::vector<const StackChange*> changed;

  [[nodiscard]] Span figure() const { return change_figure(static_cast<std::int64_t>(after - before), estimated); }
};

std::map<View, ViewChange> changes_by_view(const Difference& difference) {
  std::map<View, ViewChange> views;
  if (!difference.snapshot.views.empty()) views[difference.snapshot.views.front()];
  for (const StackChange& change : difference.changes) {
    ViewChange& view = views[change.stack.view];
    view.before += change.bytes_before;
    view.after += change.stack.live_bytes;
    view.estimated |= change.stack.estimated;
    if (change.bytes() != 0) view.changed.push_back(&change);
  }
  return views;
}

// Returns whether rows are to follow.
bool add_change_headline(Page& page, View view, const ViewChange& all) {
  page.add_line({{fmt::format("{}: {} before, {} after, ", name_of(view), format_figure(all.before, all.estimated),
                              format_figure(all.after, all.estimated)),
                  kBold},
                 all.changed.empty() ? Span{"no change"} : all.figure()});
  if (all.changed.empty()) return false;
  page.add_line(
      {{fmt::format("{:>12}{:>11}{:>11}{}", "CHANGE", "BEFORE", "AFTER", page.options().plain ? "" : "  LINE"), kDim}});
  return true;
}

TextLine change_row(std::uint64_t after, std::int64_t change, bool estimated) {
  return {aligned(change_figure(change, estimated), 12),
          {fmt::format("{:>11}{:>11}", format_figure(after - static_cast<std::uint64_t>(change), estimated),
                       format_figure(after, estimated))}};
}

void add_changed_stacks(Page& page, View view, const ViewChange& all) {
  if (!add_change_headline(page, view, all)) return;
  const std::size_t shown = std::min(page.options().rows(), all.changed.size());
  for (const StackChange* change : std::span(all.changed).first(shown)) {
    const Stack& stack = change->stack;
    TextLine row = change_row(stack.live_bytes, change->bytes(), stack.estimated);
    row.push_back({change->count_before == 0 ? "  new" : stack.live_count == 0 ? "  gone" : "", kDim});
    row.push_back({with_labels("", stack.labels)});
    page.add_line(std::move(row));
    page.add_frames(*stack.frames, stack.complete);
  }
  if (shown < all.changed.size())
    page.add_line({{"... and " + counted(all.changed.size() - shown, "smaller change"), kDim}});
  page.add_line({});
}

void add_changed_lines(Page& page, const Difference& difference, View view, const ViewChange& all) {
  if (!add_change_headline(page, view, all)) return;
  std::vector<ChangedStack> stacks;
  for (const StackChange& change : difference.changes) {
    if (change.stack.view == view) stacks.push_back({&change.stack, change.bytes()});
  }
  FrameNames names;
  std::vector<CodeLine> lines = sum_by_line(difference.snapshot, stacks, names);
  std::erase_if(lines, [](const CodeLine& line) { return line.change == 0; });
  std::ranges::stable_sort(lines, std::greater(), [](const CodeLine& line) { return magnitude_of(line.change); });
  const std::uint64_t least = page.options().top || lines.empty() ? 0 : magnitude_of(lines.front().change) / 200;
  std::size_t shown = 0;
  for (const CodeLine& line : lines) {
    if (shown == page.options().rows() || magnitude_of(line.change) < least) break;
    TextLine row = change_row(line.live.bytes, line.change, line.estimated);
    std::ranges::move(describe_line(line), std::back_inserter(row));
    page.add_row(std::move(row));
    ++shown;
  }
  if (shown < lines.size()) page.add_line({{"... and " + counted(lines.size() - shown, "smaller change"), kDim}});
}

void add_summary(Page& page, const Difference& difference, const std::map<View, ViewChange>& views) {
  page.add_sentence({{fmt::format("from {} to {}", difference.before_title, difference.after_title)}});
  add_selection(page, difference.snapshot);
  if (views.empty()) return;
  std::map<View, std::uint64_t> moved;
  for (const auto& [view, all] : views) {
    for (const StackChange* change : all.changed) moved[view] += change->magnitude();
  }
  const View shown = most_telling_view(moved).value_or(views.begin()->first);
  page.add_line({});
  add_changed_lines(page, difference, shown, views.at(shown));
  std::vector<std::string> others;
  for (const auto& [view, all] : views) {
    if (view != shown && magnitude_of(static_cast<std::int64_t>(all.after - all.before)) > moved[shown] / 100)
      others.push_back(fmt::format("{} {}", name_of(view), all.figure().text));
  }
  if (!others.empty()) page.add_line({});
  add_other_views(page, others);
}

}  // namespace

std::string render_difference(const Difference& difference, const TerminalOptions& options) {
  constexpr std::size_t kMostWarningsInSummary = 4;
  Page page(options);
  const std::map<View, ViewChange> views = changes_by_view(difference);
  if (options.plain) {
    for (const auto& [view, all] : views) {
      if (all.before != 0 || all.after != 0 || view == views.begin()->first) add_changed_stacks(page, view, all);
    }
  } else {
    add_summary(page, difference, views);
  }
  add_warnings(page, difference.snapshot,
               {.in_all = options.plain ? SIZE_MAX : std::max(options.top.value_or(0), kMostWarningsInSummary)});
  return page.text();
}

}  // namespace livebytes
