#include "exporters/html/page_subject.h"

#include <algorithm>
#include <unordered_set>

namespace livebytes {
namespace {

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

}  // namespace

PageSubject page_subject(const Snapshot& snapshot, const ExportOptions& options, const Difference* difference) {
  PageSubject subject{snapshot, options, difference, timeline_of(snapshot)};
  subject.rows = page_rows(snapshot, subject.timeline);
  return subject;
}

}  // namespace livebytes
