#include "analysis/filter.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/death_tally.h"
#include "analysis/finding_order.h"
#include "analysis/frame_patterns.h"
#include "analysis/past_processes.h"
#include "analysis/rss_account.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"
#include "model/finding_topics.h"
#include "verdicts/verdicts.h"

namespace livebytes {
namespace {

template <typename T>
bool list_allows(const std::vector<T>& list, T value) {
  return list.empty() || std::find(list.begin(), list.end(), value) != list.end();
}

void keep_series(Snapshot& snapshot, const auto& wanted) {
  std::unordered_map<StackId, History::Series> kept;
  for (const auto& [id, series] : snapshot.history->series()) {
    if (wanted(series.stack)) kept.emplace(id, series);
  }
  snapshot.history = std::make_shared<History>(snapshot.history->points(), std::move(kept));
}

// Growth that is now hidden may have left other lines with less than a fair share, so its owners are judged again.
void name_what_was_crowded_out(const std::set<Owner>& owners, const HiddenRows& is_hidden, Snapshot& snapshot) {
  if (owners.empty()) return;
  FrameNames names;
  const auto line_in = [&](const Finding& finding) {
    const Frames* frames = allocating_frames(finding);
    const FrameRef* frame = frames ? names.blamed_frame(*frames) : nullptr;
    return std::pair(finding.owner, frame ? (*frame)->function + source_place(**frame) : "");
  };
  std::set<std::pair<Owner, std::string>> named;
  for (const Finding& finding : snapshot.findings) {
    if (finding.kind == FindingKind::kGrowth) named.insert(line_in(finding));
  }
  const auto is_wanted = [&](const Process& process) { return owners.contains(process.id); };
  for (const Finding& finding : draw_verdicts(*snapshot.history, snapshot, is_hidden, is_wanted)) {
    if (finding.kind == FindingKind::kGrowth && !finding.stacks.empty() && owners.contains(finding.owner) &&
        !named.contains(line_in(finding)))
      snapshot.findings.push_back(finding);
  }
}

// The verdict on a hidden line's cgroup repeats it, and so does a modest remainder.
void hide_echoes_of(const Finding& hidden, Snapshot& snapshot) {
  const Process* process = snapshot.process_of(hidden.owner);
  if (process == nullptr) return;
  std::erase_if(snapshot.findings, [&](const Finding& finding) {
    const auto* cgroup = std::get_if<CgroupId>(&finding.owner);
    const bool is_near =
        cgroup ? *cgroup == process->cgroup || *cgroup == process->limiting_cgroup : finding.owner == hidden.owner;
    return is_near && is_any_growth(finding) && finding.stacks.empty() &&
           finding.bytes_per_second.value_or(0) < kMostPinned * hidden.bytes_per_second.value_or(0);
  });
}

// Returns the owners that had growth among them.
std::set<Owner> hide_findings(const Filter& filter, FramePatterns& matches, FramePatterns& suppressions,
                              Snapshot& snapshot) {
  const bool shows_host =
      filter.views.empty() || std::ranges::any_of(filter.views, [](View view) { return !view->on_device; });
  std::vector<Finding> hidden_growth;
  std::erase_if(snapshot.findings, [&](const Finding& finding) {
    const auto in_any_stack = [&](FramePatterns& patterns) {
      return std::ranges::any_of(finding.stacks,
                                 [&](const auto& entry) { return patterns.match(entry.second.frames); });
    };
    // A kill is no less of one for naming a known leak.
    const bool is_suppressed = finding.kind != FindingKind::kOomKill && in_any_stack(suppressions);
    const bool is_hidden =
        is_suppressed ||
        (finding.view ? !list_allows(filter.views, *finding.view) : is_verdict(finding.kind) && !shows_host) ||
        (!filter.matches.empty() && !in_any_stack(matches));
    if (is_hidden && finding.kind == FindingKind::kGrowth) hidden_growth.push_back(finding);
    return is_hidden;
  });
  std::set<Owner> with_hidden_growth;
  for (const Finding& hidden : hidden_growth) {
    hide_echoes_of(hidden, snapshot);
    with_hidden_growth.insert(hidden.owner);
  }
  return with_hidden_growth;
}

void describe_filter(const Filter& filter, std::vector<std::string>& phrases) {
  std::vector<std::string_view> views;
  views.reserve(filter.views.size());
  for (const View view : filter.views) views.push_back(name_of(view));
  if (!views.empty())
    phrases.push_back(fmt::format("only the {} view{}", fmt::join(views, ", "), views.size() == 1 ? "" : "s"));
  if (!filter.matches.empty())
    phrases.push_back(printable(fmt::format("only stacks that match '{}'", fmt::join(filter.matches, "' or '"))));
  if (!filter.suppressions.empty()) phrases.push_back("with " + counted(filter.suppressions.size(), "suppression"));
}

}  // namespace

void keep_pids(const std::vector<int>& pids, Snapshot& snapshot) {
  if (pids.empty()) return;
  // A cgroup's growth may be that of a process that is left out.
  std::set<std::optional<CgroupId>> shared;
  for (const Process& process : snapshot.processes) {
    if (!list_allows(pids, process.pid)) shared.insert({process.cgroup, process.limiting_cgroup});
  }
  std::erase_if(snapshot.findings, [&](const Finding& finding) {
    const auto* cgroup = std::get_if<CgroupId>(&finding.owner);
    return cgroup != nullptr && shared.contains(*cgroup);
  });
  std::erase_if(snapshot.processes, [&](const Process& process) { return !list_allows(pids, process.pid); });
  if (snapshot.deaths) {
    Deaths theirs;
    for (const Process& process : snapshot.processes)
      theirs.insert(snapshot.deaths->extract(workload_of(process, snapshot)));
    snapshot.deaths = std::move(theirs);
  }
  mark_past_processes(snapshot);
  snapshot.selection.push_back(fmt::format("only pid{} {}", pids.size() == 1 ? "" : "s", fmt::join(pids, ", ")));
  std::set<Owner> kept;
  for (const Process& process : snapshot.processes) {
    kept.insert(process.id);
    for (const std::optional<CgroupId>& cgroup : {process.cgroup, process.limiting_cgroup}) {
      if (cgroup) kept.insert(*cgroup);
    }
  }
  std::erase_if(snapshot.cgroups, [&](const Cgroup& cgroup) { return !kept.contains(cgroup.id); });
  const auto of_other = [&](const auto& item) { return !kept.contains(item.owner); };
  std::erase_if(snapshot.stacks, of_other);
  std::erase_if(snapshot.findings, of_other);
  std::erase_if(snapshot.windows, [&](const Window& window) { return !kept.contains(window.process); });
  if (!snapshot.history) return;

  std::vector<History::Point> points = snapshot.history->points();
  for (History::Point& point : points) std::erase_if(point.owners, of_other);
  keep_series(snapshot, [&](const Stack& stack) { return !of_other(stack); });
  snapshot.history = std::make_shared<History>(std::move(points), snapshot.history->series());
}

Result<std::vector<std::string>> parse_suppressions(std::string_view bytes) {
  std::vector<std::string> patterns;
  for (const TypedLine& line : LB_TRY(typed_lines(bytes))) {
    std::string_view pattern = without_comment(line.text);
    if (lowercase(pattern).starts_with("leak:") && !pattern.substr(5).starts_with(':'))
      pattern = trim(pattern.substr(5));
    if (pattern == "{") {
      return Error(fmt::format("line {}: Valgrind's format is not read", line.number))
          .with_hint("write one function, file or module a line");
    }
    if (pattern.find_first_not_of("*^$") == std::string_view::npos) {
      return Error(fmt::format("line {}: '{}' would hide every stack", line.number, printable(line.text)))
          .with_hint("name a function, file or module");
    }
    patterns.emplace_back(pattern);
  }
  return patterns;
}

void apply_filter(const Filter& filter, Snapshot& snapshot) {
  mark_past_processes(snapshot);
  keep_pids(filter.pids, snapshot);
  describe_filter(filter, snapshot.selection);
  FramePatterns matches(filter.matches);
  FramePatterns suppressions(filter.suppressions);
  const auto matched = [&](const Stack& stack) {
    return list_allows(filter.views, stack.view) && (filter.matches.empty() || matches.match(*stack.frames));
  };
  const auto wanted = [&](const Stack& stack) { return matched(stack) && !suppressions.match(*stack.frames); };
  account_for_rss(snapshot);

  const std::set<Owner> with_hidden_growth = hide_findings(filter, matches, suppressions, snapshot);
  name_what_was_crowded_out(with_hidden_growth, std::not_fn(wanted), snapshot);
  if (!filter.views.empty() || !filter.matches.empty() || !filter.suppressions.empty()) keep_series(snapshot, wanted);

  std::map<View, std::uint64_t> suppressed;
  std::erase_if(snapshot.stacks, [&](const Stack& stack) {
    if (wanted(stack)) return false;
    if (matched(stack)) suppressed[stack.view] += stack.live_bytes;
    return true;
  });
  for (Window& window : snapshot.windows)
    std::erase_if(window.stacks, [&](const Stack& stack) { return !wanted(stack); });
  std::erase_if(snapshot.views, [&](View view) { return !list_allows(filter.views, view); });
  for (const auto& [view, bytes] : suppressed) {
    snapshot.warnings.push_back(
        {fmt::format("suppressions hide {} of the {} view", format_bytes(bytes), name_of(view))});
  }
}

}  // namespace livebytes
