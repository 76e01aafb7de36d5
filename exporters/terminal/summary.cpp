#include "exporters/terminal/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/finding_order.h"
#include "base/text.h"
#include "base/units.h"
#include "exporters/terminal/accounts.h"
#include "exporters/terminal/code_table.h"
#include "exporters/terminal/finding_groups.h"
#include "exporters/terminal/full_report.h"
#include "exporters/terminal/inspection.h"
#include "exporters/terminal/object_table.h"
#include "exporters/terminal/process_table.h"
#include "exporters/terminal/warnings.h"

namespace livebytes {
namespace {

// How much of each part is shown.
struct Room {
  std::size_t processes = 8;
  std::size_t accounts = 2;  // the first process's, and then the cgroups'
  std::size_t rows = 10;
  std::size_t findings = 12;
  std::size_t with_stacks = 3;  // of the findings
  std::size_t frames = 8;       // of each stack
  std::size_t warnings = 4;
};

// What gives way to make a summary fit, and how far, in order.
constexpr auto kCuts = std::to_array<std::pair<std::size_t Room::*, std::size_t>>({
    {&Room::frames, 5},    {&Room::with_stacks, 1}, {&Room::warnings, 2},    {&Room::rows, 6},
    {&Room::processes, 6}, {&Room::frames, 3},      {&Room::findings, 8},    {&Room::warnings, 1},
    {&Room::accounts, 1},  {&Room::rows, 4},        {&Room::findings, 3},    {&Room::accounts, 0},
    {&Room::processes, 3}, {&Room::findings, 1},    {&Room::rows, 1},        {&Room::frames, 1},
    {&Room::processes, 1}, {&Room::warnings, 0},    {&Room::with_stacks, 0},
});

// The table is of all that runs, unless what the reader came for has ended: a worker that crashed, say, or a job whose
// launcher lingered.
const Process* ended_subject(const Snapshot& snapshot, const std::vector<Standing>& standings) {
  if (standings.empty() || snapshot.peak_of) return nullptr;
  const Standing& first = standings.front();
  if (first.worst && !is_mere_stop(*first.worst)) return first.process->is_past ? first.process : nullptr;
  const Process* largest = &*std::ranges::max_element(snapshot.processes, {}, &Process::rss_bytes);
  std::uint64_t present = 0;
  for (const Process& process : snapshot.processes) present += process.is_past ? 0 : process.rss_bytes;
  return largest->is_past && largest->rss_bytes / 4 > present ? largest : nullptr;
}

class Summary {
 public:
  Summary(const Snapshot& snapshot, const TerminalOptions& options)
      : snapshot_(snapshot),
        options_(options),
        recent_(snapshot),
        standings_(rank_processes(snapshot, recent_)),
        findings_(group_findings(snapshot, worst_first(snapshot))) {
    const Process* ended = ended_subject(snapshot, standings_);
    if (ended) ending_ = ", as it ended";
    std::vector<const Stack*> rows = rows_of(snapshot, ended ? std::optional<Owner>(ended->id) : std::nullopt);
    view_ = options.objects_by ? View::kObjects : main_view(snapshot, rows);
    for (const Stack* row : rows) {
      totals_[row->view].first += row->live_bytes;
      totals_[row->view].second |= row->estimated;
    }
    if (view_ == View::kObjects) {
      objects_.emplace(snapshot, rows, options);
    } else if (!totals_.contains(view_) && !snapshot.windows.empty()) {
      use_window(snapshot.windows.front());
    } else {
      lines_.emplace(snapshot, view_, rows, recent_, options.by_count);
    }
  }

  [[nodiscard]] Page page(const Room& room) const {
    Page page(options_);
    add_selection(page, snapshot_);
    add_processes(page, room);
    add_table(page, room);
    add_findings(page, room);
    Page foot(options_);
    add_warnings(foot, snapshot_, {.in_all = room.warnings});
    add_what_is_left_out(foot);
    if (!snapshot_.is_census_only()) foot.add_sentence(status_line(snapshot_));
    if (!foot.lines().empty()) page.add_line({});
    for (const TextLine& line : foot.lines()) page.add_line(line);
    return page;
  }

 private:
  [[nodiscard]] std::uint64_t total_bytes() const { return totals_.contains(view_) ? totals_.at(view_).first : 0; }

  // Between its windows, a process has no other table.
  void use_window(const Window& window) {
    std::vector<const Stack*> rows;
    rows.reserve(window.stacks.size());
    for (const Stack& row : window.stacks) rows.push_back(&row);
    ending_ = fmt::format(" at the end of a window of {}, and perhaps freed since",
                          format_duration(window.end - window.start));
    lines_.emplace(snapshot_, view_, rows, RecentChange(), options_.by_count);
  }

  void add_processes(Page& page, const Room& room) const {
    constexpr std::size_t kMostPastWithoutFindings = 2;
    if (!standings_.empty()) page.add_line(process_heading(recent_));
    std::size_t shown = 0, idle_past = 0;
    for (const Standing& standing : standings_) {
      if (shown == room.processes) break;
      const bool is_small = standing.process->rss_bytes < standings_.front().process->rss_bytes / 4;
      if (standing.process->is_past && !standing.worst && (is_small || ++idle_past > kMostPastWithoutFindings)) break;
      page.add_row(process_row(standing, recent_));
      if (shown++ == 0 && room.accounts != 0) add_rss_account(page, *standing.process);
    }
    if (const auto rest = std::span(standings_).subspan(shown); !rest.empty()) {
      const auto ended = std::ranges::count_if(rest, [](auto& standing) { return standing.process->exit.has_value(); });
      const auto growing = std::ranges::count_if(rest, [](auto& standing) { return standing.bytes_per_second > 0; });
      page.add_row({{"... and " + counted(rest.size(), "more process", "es"), kDim},
                    {growing == 0 ? "" : fmt::format(", {} growing", growing), kRed},
                    {ended == 0 ? "" : fmt::format(", {} ended", ended), kDim}});
    }
    if (const Cgroup* cgroup = room.accounts > 1 ? notable_cgroup() : nullptr) add_cgroup_account(page, *cgroup);
    if (!page.lines().empty()) page.add_line({});
  }

  // One with a finding, or else the one whose limit the first process would meet.
  [[nodiscard]] const Cgroup* notable_cgroup() const {
    for (const FindingGroup& group : findings_) {
      if (const Cgroup* cgroup = snapshot_.cgroup_of(group.worst->owner)) return cgroup;
    }
    const Cgroup* limiting =
        standings_.empty() ? nullptr : snapshot_.find_cgroup(standings_[0].process->limiting_cgroup);
    return limiting && limiting->limit_bytes ? limiting : nullptr;
  }

  void add_table(Page& page, const Room& room) const {
    constexpr std::uint64_t kLeastBesideFindings = 64 << 10;
    if (total_bytes() < kLeastBesideFindings && !findings_.empty() && !options_.top && !options_.objects_by) return;
    const double least_share = options_.top ? 0 : 0.005;
    if (view_ == View::kShared && snapshot_.is_census_only()) return add_shared_files(page, snapshot_, room.rows);
    if (objects_) objects_->add_to(page, room.rows, least_share, ending_);
    if (lines_) lines_->add_to(page, room.rows, least_share, ending_);
  }

  void add_findings(Page& page, const Room& room) const {
    const std::size_t shown = std::min(findings_.size(), room.findings);
    for (std::size_t index = 0; index < shown; ++index)
      add_finding_group(page, findings_[index], snapshot_, index < room.with_stacks ? room.frames : 0);
    std::map<FindingKind, std::size_t> rest;
    for (const FindingGroup& group : std::span(findings_).subspan(shown))
      rest[group.worst->kind] += 1 + group.others.size();
    std::vector<std::string> counts;
    counts.reserve(rest.size());
    for (const auto& [kind, count] : rest) counts.push_back(fmt::format("{} {}", count, name_of(kind)));
    if (!rest.empty()) add_remainder(page, fmt::format("lesser findings: {}", fmt::join(counts, ", ")));
    if (snapshot_.too_short_to_judge) {
      page.add_sentence({{std::string(kTooShortToJudge), kDim}});
    } else if (findings_.empty()) {
      page.add_line({{"no findings"}});
    }
  }

  void add_what_is_left_out(Page& page) const {
    constexpr std::uint64_t kLeastBytes = 1 << 20;
    std::vector<std::string> others;
    for (const auto& [view, total] : totals_) {
      const bool is_tiny = total.first < kLeastBytes || total.first < total_bytes() / 100;
      if (view != view_ && !view->quiet && (!is_tiny || view == View::kThreads))
        others.push_back(fmt::format("{} {}", name_of(view), format_figure(total.first, total.second)));
    }
    add_other_views(page, others);
    const auto past = std::ranges::count(snapshot_.processes, true, &Process::is_past);
    if (past != 0) {
      page.add_sentence(
          {{fmt::format("no total, flame graph or profile has the {} that ended earlier; report -p PID shows one",
                        counted(past, "process", "es")),
            kDim}});
    }
  }

  const Snapshot& snapshot_;
  const TerminalOptions& options_;
  RecentChange recent_;
  std::vector<Standing> standings_;
  std::vector<FindingGroup> findings_;
  View view_;
  std::string ending_;
  std::map<View, std::pair<std::uint64_t, bool>> totals_;  // and whether each is estimated
  std::optional<ObjectTable> objects_;
  std::optional<CodeTable> lines_;
};

}  // namespace

std::string render_summary(const Snapshot& snapshot, const TerminalOptions& options) {
  const Summary summary(snapshot, options);
  Room room;
  if (options.top > room.rows) {
    for (const auto part : {&Room::rows, &Room::processes, &Room::findings, &Room::warnings})
      room.*part = std::max(room.*part, *options.top);
    return summary.page(room).text();
  }
  room.rows = options.rows();
  for (const auto& [part, least] : kCuts) {
    for (; room.*part > least; --(room.*part)) {
      if (const Page page = summary.page(room); page.height() <= kSummaryLines) return page.text();
    }
  }
  return summary.page(room).text();
}

std::string render_report(const Snapshot& now, const Snapshot* previous, const TerminalOptions& options) {
  return options.plain ? render_full_report(now, previous, options) : render_summary(now, options);
}

}  // namespace livebytes
