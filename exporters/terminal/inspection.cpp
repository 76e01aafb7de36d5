#include "exporters/terminal/inspection.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {

void add_shared_files(Page& page, const Snapshot& snapshot, std::size_t most) {
  std::vector<const Stack*> rows;
  std::uint64_t bytes = 0;
  for (const Stack& row : snapshot.stacks) {
    if (row.view != View::kShared) continue;
    rows.push_back(&row);
    bytes += row.live_bytes;
  }
  if (rows.empty()) return;
  page.add_line({{fmt::format("shared: {}", format_bytes(bytes)), kBold}, {" in tmpfs files, memfds and segments"}});
  page.add_line({});
  const std::size_t shown = std::min(rows.size(), most);
  for (const Stack* row : std::span(rows).first(shown)) {
    const std::string_view users = label_value(row->labels, kOpenByLabel);
    page.add_line(
        {{fmt::format("{:>10}", format_figure(row->live_bytes, row->estimated)), kBold},
         {"  " + printable(label_value(row->labels, kFileLabel))},
         {row->live_count > 1 ? fmt::format(" ({})", counted(row->live_count, "file")) : ""},
         {users.empty() ? "  open in no target, and perhaps another cgroup's" : "  open in " + printable(users),
          kDim}});
    bytes -= row->live_bytes;
  }
  if (shown < rows.size())
    page.add_line({{fmt::format("{:>10}  in {} more", format_bytes(bytes), rows.size() - shown), kDim}});
  page.add_line({});
}

void add_threads(Page& page, const Snapshot& snapshot, std::size_t most) {
  constexpr std::size_t kMostIds = 6;
  std::map<std::pair<Owner, std::vector<std::uint64_t>>, std::vector<const Stack*>> by_place;
  for (const Stack& row : snapshot.stacks) {
    if (row.view != View::kThreads) continue;
    std::vector<std::uint64_t> addresses;
    for (const FrameRef& frame : *row.frames) addresses.push_back(frame->address);
    by_place[{row.owner, addresses}].push_back(&row);
  }
  std::vector<std::vector<const Stack*>> groups;
  groups.reserve(by_place.size());
  for (auto& [place, rows] : by_place) groups.push_back(std::move(rows));
  // A thread that stands alone is more often the one that matters than a pool that waits.
  std::ranges::stable_sort(groups, {}, [](const auto& rows) { return rows.size(); });
  for (const auto& rows : std::span(groups).first(std::min(groups.size(), most))) {
    std::vector<std::string> ids;
    for (const Stack* row : std::span(rows).first(std::min(rows.size(), kMostIds)))
      ids.push_back(printable(label_value(row->labels, kThreadLabel)));
    page.add_line({{fmt::format("thread{} {}", rows.size() == 1 ? "" : "s", fmt::join(ids, ", ")), kBold},
                   {rows.size() > kMostIds ? fmt::format(" and {} more", rows.size() - kMostIds) : ""}});
    page.add_frames(*rows.front()->frames, rows.front()->complete);
  }
  if (groups.size() > most)
    page.add_line({{"... and threads at " + counted(groups.size() - most, "more place"), kDim}});
  if (!groups.empty()) page.add_line({});
}

}  // namespace livebytes
