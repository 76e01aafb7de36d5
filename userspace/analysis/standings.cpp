#include "analysis/standings.h"

#include <algorithm>

#include "analysis/finding_order.h"
#include "model/finding_topics.h"

namespace livebytes {
namespace {

// Those that are nearest to the user's own code, and surest of who keeps the memory, come first.
constexpr std::array kPreferredViews{View::kTensor,  View::kDevice, View::kPinned,  View::kPool,
                                     View::kPython,  View::kGo,     View::kHeap,    View::kInferred,
                                     View::kObjects, View::kShared, View::kResident};

// The RSS of a level process wavers by less.
constexpr std::int64_t kLeastRecentGain = 1 << 20;

// Of the views that could explain what the RSS has gained. One that gains far more is filling with blocks that only
// replace older ones, and who first touches a page need not be who keeps it.
std::map<View, std::uint64_t> recent_gains(const Snapshot& snapshot, std::span<const Stack* const> rows) {
  const RecentChange recent(snapshot);
  std::map<View, double> changes;
  std::set<Owner> owners;
  double rss_gain = 0;
  for (const Stack* row : rows) {
    const Process* process = snapshot.process_of(row->owner);
    if (process == nullptr || process->seen_from_start || row->view->from_census || row->view->counts_pages) continue;
    if (owners.insert(row->owner).second) rss_gain += static_cast<double>(recent.of(*process));
    changes[row->view] += static_cast<double>(recent.of(*row));
  }
  std::map<View, std::uint64_t> gains;
  for (const auto& [view, change] : changes) {
    if (change >= kLeastRecentGain && change >= rss_gain / 4 && (change <= 2 * rss_gain || view->on_device))
      gains[view] = static_cast<std::uint64_t>(std::min(change, 1e18));
  }
  return gains;
}

auto rank_of(const Standing& standing) {
  const bool has_event = standing.worst && !is_verdict(standing.worst->kind) && !is_mere_stop(*standing.worst);
  const bool has_verdict = standing.worst && is_verdict(standing.worst->kind);
  return std::tuple(has_event, standing.bytes_per_second, has_verdict, !standing.process->is_past,
                    standing.change < kLeastRecentGain || standing.process->exit ? 0 : standing.change,
                    standing.process->rss_bytes);
}

}  // namespace

std::vector<Standing> rank_processes(const Snapshot& snapshot, const RecentChange& recent) {
  std::vector<Standing> standings;
  standings.reserve(snapshot.processes.size());
  for (const Process& process : snapshot.processes) standings.push_back({&process, nullptr, 0, recent.of(process)});
  // Parts overlap, so rates are summed only within one.
  std::map<std::pair<Owner, std::string_view>, double> rates;
  for (const Finding* finding : worst_first(snapshot)) {
    const Process* process = snapshot.process_of(finding->owner);
    if (process == nullptr) continue;
    Standing& standing = standings[process - snapshot.processes.data()];
    if (standing.worst == nullptr) standing.worst = finding;
    if (finding->kind != FindingKind::kGrowth || is_of_address_space(*finding)) continue;
    const double rate = rates[{finding->owner, finding->part}] += finding->bytes_per_second.value_or(0);
    standing.bytes_per_second = std::max(standing.bytes_per_second, rate);
  }
  std::ranges::stable_sort(standings, std::greater(), [](const Standing& standing) { return rank_of(standing); });
  return standings;
}

std::vector<const Stack*> rows_of(const Snapshot& snapshot, std::optional<Owner> owner) {
  std::vector<const Stack*> rows;
  for (const Stack& row : snapshot.stacks) {
    if (owner ? row.owner == *owner : !snapshot.is_past(row.owner)) rows.push_back(&row);
  }
  return rows;
}

std::optional<View> most_telling_view(const std::map<View, std::uint64_t>& bytes) {
  std::uint64_t most = 0;
  for (const View view : kPreferredViews) most = std::max(most, bytes.contains(view) ? bytes.at(view) : 0);
  for (const View view : kPreferredViews) {
    if (bytes.contains(view) && bytes.at(view) >= most / 3) return view;
  }
  return bytes.empty() ? std::nullopt : std::optional(bytes.begin()->first);
}

View main_view(const Snapshot& snapshot, std::span<const Stack* const> rows) {
  if (snapshot.peak_of) return snapshot.peak_of->view;
  std::map<View, std::uint64_t> bytes;
  std::set<std::pair<Owner, View>> tables;
  for (const Stack* row : rows) {
    if (!holds_memory(*row) || is_unattributed(*row)) continue;
    bytes[row->view] += row->live_bytes;
    tables.emplace(row->owner, row->view);
  }
  for (const Finding* finding : worst_first(snapshot)) {
    if (finding->view && tables.contains({finding->owner, *finding->view})) return *finding->view;
  }
  if (const auto gaining = most_telling_view(recent_gains(snapshot, rows))) return *gaining;
  return most_telling_view(bytes).value_or(snapshot.views.empty() ? View::kHeap : snapshot.views.front());
}

}  // namespace livebytes
