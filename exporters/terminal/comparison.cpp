#include "exporters/terminal/comparison.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "exporters/terminal/findings.h"
#include "exporters/terminal/page.h"

namespace livebytes {
namespace {

Span signed_change(const StackChange& change, int width) {
  const char* sign = change.bytes() == 0 ? "" : change.bytes() > 0 ? "+" : "-";
  const std::string text =
      fmt::format("{}{}{}", change.stack.estimated ? "~" : "", sign, format_bytes(change.magnitude()));
  return {fmt::format("{:>{}}", text, width), change.bytes() > 0 ? kRed : kGreen};
}

void add_plain_warnings(Page& page, const std::string& subject, const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings) page.add_warning(subject, warning);
}

void add_group_table(Page& page, View view, const std::vector<Group>& groups, std::size_t top) {
  std::vector<const Group*> shown;
  Group all;
  Group rest;
  for (const Group& group : groups) {
    if (group.view != view) continue;
    const std::uint64_t live_bytes = group.is_past ? 0 : group.live_bytes;
    all.live_bytes += live_bytes;
    all.estimated |= group.estimated;
    if (shown.size() < top) {
      shown.push_back(&group);
    } else {
      rest.live_bytes += live_bytes;
      rest.estimated |= group.estimated;
      ++rest.stacks;
    }
  }
  if (shown.empty() && rest.stacks == 0)
    return page.add_line({{fmt::format("{}: nothing live", name_of(view)), kBold}});
  page.add_line({{fmt::format("{}: {} live", name_of(view), format_figure(all.live_bytes, all.estimated)), kBold}});
  page.add_line({{fmt::format("{:>10}{:>7}{:>10}{:>8}", "LIVE", "SHARE", "BLOCKS", "STACKS"), kDim}});
  for (const Group* group : shown) {
    const double share =
        static_cast<double>(group->live_bytes) / static_cast<double>(std::max<std::uint64_t>(all.live_bytes, 1));
    page.add_line({{fmt::format("{:>10}", format_figure(group->live_bytes, group->estimated)), kBold},
                   {fmt::format("{:>7}{:>10}{:>8}  {}", group->is_past ? "-" : fmt::format("{:.1f}%", share * 100),
                                format_count(group->live_count), format_count(group->stacks), group->title)},
                   {group->is_past ? ", as it ended" : "", kDim}});
  }
  if (rest.stacks != 0) {
    page.add_line(
        {{fmt::format("{:>10}  in {} more", format_figure(rest.live_bytes, rest.estimated), rest.stacks), kDim}});
  }
  page.add_line({});
}

void add_change_table(Page& page, View view, bool first, const std::vector<StackChange>& changes, std::size_t top) {
  StackChange all;
  std::vector<const StackChange*> changed;
  for (const StackChange& change : changes) {
    if (change.stack.view != view) continue;
    all.bytes_before += change.bytes_before;
    all.stack.live_bytes += change.stack.live_bytes;
    all.stack.estimated |= change.stack.estimated;
    if (change.bytes() != 0) changed.push_back(&change);
  }
  if (all.bytes_before == 0 && all.stack.live_bytes == 0 && !first) return;
  page.add_line(
      {{fmt::format("{}: {} before, {} after, ", name_of(view), format_figure(all.bytes_before, all.stack.estimated),
                    format_figure(all.stack.live_bytes, all.stack.estimated)),
        kBold},
       changed.empty() ? Span{"no change"} : signed_change(all, 1)});
  if (changed.empty()) return;
  page.add_line({{fmt::format("{:>12}{:>11}{:>11}", "CHANGE", "BEFORE", "AFTER"), kDim}});
  for (const StackChange* change : std::span(changed).first(std::min(top, changed.size()))) {
    const Stack& stack = change->stack;
    page.add_line({signed_change(*change, 12),
                   {fmt::format("{:>11}{:>11}", format_figure(change->bytes_before, stack.estimated),
                                format_figure(stack.live_bytes, stack.estimated))},
                   {change->count_before == 0 ? "  new"
                    : stack.live_count == 0   ? "  gone"
                                              : "",
                    kDim},
                   {with_labels("", stack.labels)}});
    page.add_frames(*stack.frames, stack.complete);
  }
  if (changed.size() > top) page.add_line({{"... and " + counted(changed.size() - top, "smaller change"), kDim}});
  page.add_line({});
}

}  // namespace

std::string render_groups(const Snapshot& snapshot, const std::vector<Group>& groups, const TerminalOptions& options) {
  Page page(options);
  add_findings(page, snapshot);
  for (const View view : snapshot.views) add_group_table(page, view, groups, options.top);
  add_plain_warnings(page, "", snapshot.warnings);
  for (const Process& process : snapshot.processes)
    add_plain_warnings(page, full_title_of(process) + ": ", process.warnings);
  return page.take();
}

std::string render_odd_ranks(const std::vector<OddRank>& ranks, const TerminalOptions& options) {
  Page page(options);
  if (ranks.empty()) page.add_line({{"no rank holds much more than the others", kBold}});
  for (const OddRank& odd : ranks) {
    page.add_line({{fmt::format("rank {} differs", odd.rank), kRed},
                   {fmt::format(": {} in the {} view, where the others hold {}", format_bytes(odd.live_bytes),
                                name_of(odd.view), format_bytes(odd.usual_bytes))},
                   {odd.line.empty() ? "" : fmt::format("; {} more at {}", format_bytes(odd.line_excess), odd.line)}});
  }
  page.add_line({});
  return page.take();
}

std::string render_difference(const Difference& difference, const TerminalOptions& options) {
  Page page(options);
  const std::vector<View>& views = difference.snapshot.views;
  for (const View view : views) add_change_table(page, view, view == views.front(), difference.changes, options.top);
  add_plain_warnings(page, "", difference.snapshot.warnings);
  return page.take();
}

}  // namespace livebytes
