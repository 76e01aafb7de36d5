#include "exporters/terminal/full_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "analysis/standings.h"
#include "base/text.h"
#include "base/units.h"
#include "exporters/terminal/accounts.h"
#include "exporters/terminal/findings.h"
#include "exporters/terminal/inspection.h"
#include "exporters/terminal/object_table.h"
#include "exporters/terminal/warnings.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostProcesses = 8;
constexpr std::size_t kMostProcessWarnings = 10;
constexpr std::size_t kMostPastRows = 3;

Span change_between(std::uint64_t before, std::uint64_t now, bool estimated) {
  return change_figure(static_cast<std::int64_t>(now - before), estimated);
}

Span growth_per_step(const Stack& stack) {
  const std::int64_t bytes = std::llround(stack.bytes_per_step.value_or(0));
  if (bytes == 0) return {};
  const Span change = change_figure(bytes, stack.estimated);
  return {"  " + change.text + "/step", change.style};
}

struct Totals {
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 0;
  std::uint64_t stacks = 0;
  std::uint64_t incomplete_bytes = 0;
  bool estimated = false;

  void add(const Stack& stack) {
    bytes += stack.live_bytes;
    blocks += stack.live_count;
    ++stacks;
    if (!stack.complete) incomplete_bytes += stack.live_bytes;
    estimated |= stack.estimated;
  }
  [[nodiscard]] std::string figure() const { return format_figure(bytes, estimated); }
  [[nodiscard]] std::string share(std::uint64_t part) const { return percent_of(part, bytes); }
};

// What the report shows of one view.
struct ViewSummary {
  std::vector<const Stack*> top;
  std::set<Owner> owners;
  Totals all;
  Totals rest;
  Totals before;
  Totals unattributed;
  std::unordered_map<StackId, std::uint64_t> top_bytes_before;
};

ViewSummary summarise(View view, const Snapshot& now, const Snapshot* previous, const TerminalOptions& options) {
  std::vector<std::reference_wrapper<const Stack>> rows;
  for (const Stack& stack : now.stacks) {
    if (stack.view == view && holds_memory(stack)) rows.emplace_back(stack);
  }
  if (options.by_count) std::ranges::stable_sort(rows, std::greater(), [](const Stack& row) { return row.live_count; });
  ViewSummary summary;
  std::vector<const Stack*> past;
  for (const Stack& stack : rows) {
    if (now.is_past(stack.owner)) {
      const bool has_room = past.size() < kMostPastRows && summary.top.size() + past.size() < options.rows();
      if (has_room && !is_unattributed(stack)) past.push_back(&stack);
      continue;
    }
    summary.all.add(stack);
    summary.owners.insert(stack.owner);
    if (is_unattributed(stack)) {
      summary.unattributed.add(stack);
    } else if (summary.top.size() < options.rows()) {
      summary.top.push_back(&stack);
    } else {
      summary.rest.add(stack);
    }
  }
  summary.top.insert(summary.top.end(), past.begin(), past.end());
  if (previous == nullptr) return summary;
  for (const Stack* stack : summary.top) summary.top_bytes_before[stack->id] = 0;
  for (const Stack& stack : previous->stacks) {
    if (stack.view != view) continue;
    if (!previous->is_past(stack.owner)) summary.before.add(stack);
    if (summary.top_bytes_before.contains(stack.id)) summary.top_bytes_before[stack.id] = stack.live_bytes;
  }
  return summary;
}

class FullReport {
 public:
  FullReport(const Snapshot& now, const Snapshot* previous, const TerminalOptions& options)
      : now_(now), previous_(previous), options_(options), page_(options) {}

  std::string render() {
    add_first_findings(page_, now_);
    // These two come first, as after a late attach they have nearly all.
    if (std::ranges::count(now_.views, View::kInferred) != 0) add_view(View::kInferred);
    const bool sums_objects = !options_.all_frames && std::ranges::count(now_.views, View::kObjects) != 0;
    if (sums_objects) add_objects_view();
    for (const View view : now_.views) {
      if (view == View::kThreads) {
        add_threads(page_, now_, options_.rows());
      } else if (view == View::kShared && now_.is_census_only()) {
        add_shared_files(page_, now_, options_.rows());
      } else if (view != View::kInferred && (view != View::kObjects || !sums_objects) && is_worth_showing(view)) {
        add_view(view);
      }
    }
    add_windows();
    add_processes();
    add_cgroups();
    if (!now_.is_census_only()) page_.add_line(status_line(now_));
    add_warnings(page_, now_, {.of_processes = kMostProcessWarnings});
    return page_.text();
  }

 private:
  [[nodiscard]] bool is_worth_showing(View view) const {
    return !view->quiet || now_.views.size() == 1 || std::ranges::count(now_.findings, view, &Finding::view) != 0;
  }

  void add_objects_view() {
    constexpr std::size_t kMostBesideStacks = 5;
    const std::size_t most = std::min(options_.rows(), now_.is_census_only() ? SIZE_MAX : kMostBesideStacks);
    ObjectTable(now_, rows_of(now_, std::nullopt), options_).add_to(page_, most);
  }

  void add_blocks(const Stack& stack) {
    if (!stack.blocks) return;
    for (const auto& [address, size] : *stack.blocks)
      page_.add_line(
          {{fmt::format("      {:>18}  {} B", address == 0 ? "-" : fmt::format("{:#x}", address), size), kDim}});
  }

  void add_view(View view) {
    const ViewSummary summary = summarise(view, now_, previous_, options_);
    if (summary.all.stacks == 0 && summary.top.empty() && summary.before.bytes == 0 &&
        (view != now_.views.front() || !now_.windows.empty()))
      return;
    add_headline(view, summary);
    if (!summary.top.empty()) {
      page_.add_line({});
      page_.add_line({{fmt::format("{:>10}{:>7}{}{:>10}{:>8}{:>11}{}", "LIVE", "SHARE", previous_ ? "      CHANGE" : "",
                                   "BLOCKS", "AGE", "ALLOCATED", now_.has_several_owners() ? "  PROCESS" : ""),
                       kDim}});
    }
    for (const Stack* stack : summary.top) {
      add_figures(*stack, summary);
      page_.add_frames(*stack->frames, stack->complete);
      add_blocks(*stack);
    }
    if (const Totals& rest = summary.rest; rest.stacks > 0) {
      page_.add_line({{fmt::format("{:>10}{:>7}  in {}", rest.figure(), summary.all.share(rest.bytes),
                                   counted(rest.stacks, "more stack")),
                       kDim}});
    }
    if (const std::uint64_t bytes = summary.unattributed.bytes; bytes > 0) {
      page_.add_line({{fmt::format("{:>10}{:>7}  in blocks like none that was seen being made", format_bytes(bytes),
                                   summary.all.share(bytes)),
                       kDim}});
    }
    page_.add_line({});
  }

  void add_headline(View view, const ViewSummary& summary) {
    const Totals& all = summary.all;
    TextLine line;
    if (all.stacks == 0) {
      line.push_back({fmt::format("{}: nothing live", name_of(view)), kBold});
    } else {
      line.push_back({fmt::format("{}: {} live", name_of(view), all.figure()), kBold});
      line.push_back({fmt::format(" in {}{} from {}", all.estimated ? "~" : "", counted(all.blocks, unit_of(view)),
                                  counted(all.stacks - summary.unattributed.stacks, "stack"))});
    }
    if (previous_ != nullptr) {
      line.push_back({", "});
      line.push_back(all.bytes == summary.before.bytes
                         ? Span{"no change"}
                         : change_between(summary.before.bytes, all.bytes, all.estimated));
      line.push_back({" in " + format_duration(now_.elapsed - previous_->elapsed)});
    }
    if (view->from_census) line.push_back({describe_census_age(now_, summary.owners), kDim});
    if (!view->caveat.empty() && all.stacks != 0) line.push_back({fmt::format(", {}", view->caveat), kDim});
    if (all.incomplete_bytes > 0) {
      line.push_back({fmt::format(" ({} on incomplete stacks)", all.share(all.incomplete_bytes)), kYellow});
    }
    page_.add_line(line);
  }

  void add_figures(const Stack& stack, const ViewSummary& summary) {
    TextLine line{{fmt::format("{:>10}", format_figure(stack.live_bytes, stack.estimated)), kBold},
                  {fmt::format("{:>7}", now_.is_past(stack.owner) ? "-" : summary.all.share(stack.live_bytes))}};
    if (previous_ != nullptr)
      line.push_back(
          aligned(change_between(summary.top_bytes_before.at(stack.id), stack.live_bytes, stack.estimated), 12));
    line.push_back(
        {fmt::format("{:>10}{:>8}{:>11}", count_figure(stack.live_count, stack.estimated),
                     stack.age ? format_duration(*stack.age) : "-",
                     stack.view->from_census ? "-" : format_figure(stack.allocated_bytes, stack.estimated))});
    if (now_.has_several_owners()) line.push_back({"  " + now_.title(stack.owner)});
    if (now_.is_past(stack.owner)) line.push_back({", as it ended", kDim});
    std::ranges::move(describe_labels(stack), std::back_inserter(line));
    if (stack.evidence) line.push_back({"  " + describe_evidence(*stack.evidence)});
    if (stack.reach.unreachable_count != 0)
      line.push_back({"  " + format_figure(stack.reach.unreachable_bytes, stack.estimated) + " unreachable", kRed});
    line.push_back(growth_per_step(stack));
    page_.add_line(line);
  }

  void add_windows() {
    constexpr std::size_t kMostStacks = 3;
    for (const Window& window : std::span(now_.windows).first(std::min(now_.windows.size(), kMostProcesses))) {
      page_.add_line({{fmt::format("{}: a window of {} at {}", now_.title(window.process),
                                   format_duration(window.end - window.start), format_duration(window.start)),
                       kBold},
                      {"; allocated in its first half and not freed by its end, though perhaps since:"}});
      for (const Stack& stack :
           std::span(window.stacks).first(std::min({window.stacks.size(), kMostStacks, options_.rows()}))) {
        if (!holds_memory(stack)) break;
        page_.add_line({{fmt::format("{:>10}", format_figure(stack.live_bytes, stack.estimated)), kBold},
                        {fmt::format("  in {}, {}", counted(stack.live_count, "block"), name_of(stack.view))}});
        page_.add_frames(*stack.frames, stack.complete);
      }
      page_.add_line({});
    }
  }

  void add_cgroups() {
    std::vector<const Cgroup*> cgroups;
    cgroups.reserve(now_.cgroups.size());
    for (const Cgroup& cgroup : now_.cgroups) cgroups.push_back(&cgroup);
    std::ranges::stable_sort(cgroups, std::greater(), &Cgroup::usage_bytes);
    const std::size_t shown = std::min(cgroups.size(), kMostProcesses);
    for (const Cgroup* cgroup : std::span(cgroups).first(shown)) add_cgroup_account(page_, *cgroup);
    if (shown < cgroups.size()) page_.add_line({{"... and " + counted(cgroups.size() - shown, "more cgroup"), kDim}});
  }

  // Those that died come first, then the largest: the ones to keep when there are too many to list.
  [[nodiscard]] std::vector<const Process*> notable_processes() const {
    std::vector<const Process*> processes;
    processes.reserve(now_.processes.size());
    for (const Process& process : now_.processes) processes.push_back(&process);
    if (processes.size() <= kMostProcesses) return processes;
    const auto rank = [](const Process* process) {
      const bool killed = process->exit && (process->exit->signal || process->exit->oom_killed);
      return std::pair(killed, process->rss_bytes);
    };
    std::stable_sort(processes.begin(), processes.end(), [&](auto* a, auto* b) { return rank(a) > rank(b); });
    processes.resize(kMostProcesses);
    return processes;
  }

  void add_processes() {
    const std::vector<const Process*> shown = notable_processes();
    std::size_t title_width = 0;
    for (const Process* process : shown) title_width = std::max(title_width, display_width(full_title_of(*process)));
    for (const Process* process : shown) {
      page_.add_line(
          {{padded(full_title_of(*process), title_width), kBold},
           {fmt::format("  RSS {:>8}  ", format_bytes(process->rss_bytes))},
           styled_state(*process),
           {process->steps == 0 ? "" : ", " + counted(process->steps, "step")},
           {process->seen_from_start || now_.is_census_only()
                ? ""
                : "; seen since " + format_duration(process->seen_since) + ", earlier allocations not seen",
            kYellow},
           {process->mode == Mode::kWindows ? "; over budget, so its heap is probed in windows" : "", kYellow}});
      add_rss_account(page_, *process);
      add_charge(page_, *process);
    }
    if (shown.size() == now_.processes.size()) return;
    const auto count_hidden = [&](auto matches) {
      return std::count_if(now_.processes.begin(), now_.processes.end(), matches) -
             std::count_if(shown.begin(), shown.end(), [&](const Process* process) { return matches(*process); });
    };
    const auto running = count_hidden([](const Process& process) { return !process.exit; });
    const auto late =
        count_hidden([&](const Process& process) { return !process.seen_from_start && !now_.is_census_only(); });
    page_.add_line({{fmt::format("... and {}, {} running",
                                 counted(now_.processes.size() - shown.size(), "more process", "es"), running),
                     kDim},
                    {late == 0 ? "" : fmt::format("; earlier allocations not seen in {}", late), kYellow}});
  }

  const Snapshot& now_;
  const Snapshot* previous_;
  const TerminalOptions& options_;
  Page page_;
};

}  // namespace

std::string render_full_report(const Snapshot& now, const Snapshot* previous, const TerminalOptions& options) {
  TerminalOptions plain = options;
  plain.plain = true;
  return FullReport(now, previous, plain).render();
}

}  // namespace livebytes
