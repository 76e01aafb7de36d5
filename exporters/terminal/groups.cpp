#include "exporters/terminal/groups.h"

#include <fmt/core.h>

#include "base/units.h"
#include "exporters/terminal/findings.h"
#include "exporters/terminal/warnings.h"

namespace livebytes {
namespace {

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

}  // namespace

std::string render_groups(const Snapshot& snapshot, const std::vector<Group>& groups, const TerminalOptions& options) {
  Page page(options);
  add_selection(page, snapshot);
  add_first_findings(page, snapshot);
  for (const View view : snapshot.views) add_group_table(page, view, groups, options.rows());
  add_warnings(page, snapshot);
  return page.text();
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
  return page.text();
}

}  // namespace livebytes
