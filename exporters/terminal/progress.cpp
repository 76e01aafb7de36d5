#include "exporters/terminal/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/finding_order.h"
#include "base/units.h"
#include "exporters/terminal/finding_groups.h"
#include "exporters/terminal/warnings.h"

namespace livebytes {
namespace {

// Of the memory that is charged for: the processes' RSS, or with none, as for the whole kernel, the cgroups' rows.
std::uint64_t charged_bytes(const Snapshot& snapshot) {
  std::uint64_t bytes = 0;
  for (const Process& process : snapshot.processes) bytes += process.is_past ? 0 : process.rss_bytes;
  if (!snapshot.processes.empty()) return bytes;
  for (const Stack& row : snapshot.stacks) bytes += row.live_bytes;
  return bytes;
}

TextLine progress_line(const Snapshot& now, const Snapshot* previous) {
  const auto present = std::ranges::count(now.processes, false, &Process::is_past);
  const std::uint64_t bytes = charged_bytes(now);
  TextLine line{{fmt::format("{} {}", now.processes.empty() ? "live" : "RSS", format_bytes(bytes)), kBold}};
  if (previous)
    line.insert(line.end(),
                {{" ("}, change_figure(static_cast<std::int64_t>(bytes - charged_bytes(*previous))), {")"}});
  line.push_back({(present > 1 ? " in " + counted(present, "process", "es") : "") + " | "});
  std::ranges::move(status_line(now), std::back_inserter(line));
  return line;
}

// Its figures change from one snapshot to the next.
std::string without_digits(std::string text) {
  std::erase_if(text, [](char letter) { return (letter >= '0' && letter <= '9') || letter == ',' || letter == '.'; });
  return text;
}

}  // namespace

std::string Progress::render(const Snapshot& now, const Snapshot* previous, const TerminalOptions& options) {
  constexpr std::size_t kMostFrames = 5;
  Page page(options);
  page.add_line(progress_line(now, previous));

  std::erase_if(told_topics_, [&](const auto& entry) { return !now.has(entry.first); });
  FrameNames names;
  std::vector<const Finding*> news = worst_first(now);
  std::erase_if(news, [&](const Finding* finding) {
    return !told_topics_[finding->owner].insert(topic_of(*finding, names)).second;
  });
  for (const FindingGroup& group : group_findings(now, news))
    add_finding_group(page, group, now, is_verdict(group.worst->kind) ? 0 : kMostFrames);
  for (const SharedWarning& shared : distinct_warnings(now)) {
    if (told_warnings_.insert(without_digits(shared.warning->message)).second) add_warning(page, shared);
  }
  return page.text();
}

}  // namespace livebytes
