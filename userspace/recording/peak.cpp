#include "recording/peak.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace livebytes::recording {
namespace {

struct Candidate {
  Id snapshot = 0;
  std::uint64_t bytes = 0;
};

std::set<ProcessId> processes_with(const std::vector<int>& pids, StoredRows& rows, Id last) {
  std::set<ProcessId> ids;
  if (pids.empty()) return ids;
  rows.scan<ProcessRow>(last, [&](const RowKey& key, ProcessRow& row) {
    if (!key.gone && std::ranges::count(pids, row.process.pid) != 0) ids.insert(static_cast<ProcessId>(key.id));
  });
  return ids;
}

void put_rows_back(Process& process, const Peak& peak, Snapshot& snapshot) {
  std::uint64_t found_bytes = 0;
  for (Stack& row : snapshot.stacks) {
    if (row.owner != Owner(process.id) || row.view != peak.view) continue;
    row.live_bytes = row.at_peak.bytes;
    row.live_count = row.at_peak.count;
    row.age.reset();
    row.reach = {};
    found_bytes += row.live_bytes;
  }
  sort_by_size(snapshot.stacks);
  if (found_bytes >= peak.bytes - peak.bytes / 100) return;
  process.warnings.push_back(
      {format_bytes(peak.bytes - found_bytes) + " of its peak was at stacks that were not kept", "raise --max-stacks"});
}

}  // namespace

FoundPeak find_peak(StoredRows& rows, const ViewCatalogue& views, Id last, const Focus& focus) {
  std::optional<View> view = focus.view;
  Candidate largest{last};
  rows.scan<ViewRow>(last, [&](const RowKey& key, ViewRow& row) {
    if (!view) view = views.find(row.view);
    if (views.find(row.view) == view && row.live_bytes > largest.bytes) largest = {key.snapshot, row.live_bytes};
  });

  const std::set<ProcessId> wanted = processes_with(focus.pids, rows, last);
  Candidate highest;
  std::optional<ProcessId> process;
  rows.scan<PeakRow>(last, [&](const RowKey& key, PeakRow& row) {
    if (key.gone || views.find(row.view) != view || row.bytes <= highest.bytes) return;
    if (!focus.pids.empty() && !wanted.contains(row.process)) return;
    highest = {key.snapshot, row.bytes};
    process = row.process;
  });
  // The snapshots' totals are of all processes, so they say nothing of one that was asked for.
  if (process && (highest.bytes >= largest.bytes || focus.pids.size() == 1)) return {highest.snapshot, view, process};
  return {largest.snapshot, view};
}

void show_peak(const FoundPeak& found, Snapshot& snapshot) {
  const std::string view = printable(name_of(found.view.value_or(View::kHeap)));
  const std::string time = format_duration(snapshot.elapsed);
  for (Process& process : snapshot.processes) {
    const auto peak = std::ranges::find(process.peaks, found.view, &Peak::view);
    if (process.id != found.process || peak == process.peaks.end()) continue;
    put_rows_back(process, *peak, snapshot);
    snapshot.peak_of = {process.id, peak->view, peak->time};
    snapshot.selection.push_back(fmt::format("the {} view of {} at its true peak, at {}, and all else as at {}", view,
                                             title_of(process), format_duration(peak->time), time));
    return;
  }
  snapshot.selection.push_back(
      fmt::format("the largest snapshot of the {} view, at {}; its true peak may lie between snapshots", view, time));
}

}  // namespace livebytes::recording
