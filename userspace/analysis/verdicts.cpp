#include "analysis/verdicts.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/rss_account.h"
#include "analysis/trend.h"
#include "base/units.h"
#include "model/names.h"

namespace livebytes {
namespace {

constexpr double kLeastGain = 256 << 10;
// A sampled figure moves in large steps by chance.
constexpr double kLeastEstimatedGain = 2 << 20;
constexpr std::uint64_t kLeastUnblamedBytes = 16 << 20;
constexpr std::size_t kMostGrowthFindings = 10;
// A process in windows gets this many to show the real leak, before its first toucher is blamed, often wrongly.
constexpr std::size_t kWindowsToWaitFor = 4;

using SeriesList = std::vector<const History::Series*>;

struct Growth {
  std::string line;
  View view;
  const Stack* largest;
  Trend trend;
  std::size_t windows = 0;  // in how many its blocks lasted, where that is why it is blamed
};

struct LimitAhead {
  std::uint64_t bytes;
  std::uint64_t used_bytes;
};

std::optional<LimitAhead> limit_over(const Snapshot& snapshot, const Owner& owner) {
  if (const Cgroup* cgroup = snapshot.cgroup_of(owner)) {
    return cgroup->limit_bytes ? std::optional(LimitAhead{*cgroup->limit_bytes, cgroup->usage_bytes}) : std::nullopt;
  }
  const Process& process = *snapshot.process_of(owner);
  if (!process.memory_limit_bytes || !process.memory_usage_bytes || process.exit) return std::nullopt;
  return LimitAhead{*process.memory_limit_bytes, *process.memory_usage_bytes};
}

// The views overlap, so of those that show a line growing, the first in this order speaks for it.
struct ByGrowthRank {
  bool operator()(View a, View b) const { return std::pair(a->growth_rank, a) < std::pair(b->growth_rank, b); }
};

class Judge {
 public:
  Judge(const History& history, const Snapshot& snapshot, Owner owner, const SeriesList& series, FrameNames& names)
      : owner_(owner),
        process_(snapshot.process_of(owner)),
        limit_(limit_over(snapshot, owner)),
        series_(series),
        names_(names) {
    if (process_ && history.windows().contains(process_->id)) windows_ = history.windows().at(process_->id);
    for (std::size_t index = 0; index < history.points().size(); ++index) {
      const History::Point& point = history.points()[index];
      const auto sample = std::ranges::lower_bound(point.owners, owner, {}, &History::OwnerSample::owner);
      if (sample == point.owners.end() || sample->owner != owner) continue;
      // An ended process keeps its last figures, which would look like a rise that has ended.
      if (!sample->running) break;
      // The last snapshot comes whenever the trace is stopped. Just after another, it would look like a pause.
      const std::size_t count = rss_.size();
      if (count >= 2 && index + 1 == history.points().size() &&
          to_seconds(point.time) - rss_[count - 1].seconds <
              (rss_[count - 1].seconds - rss_[count - 2].seconds) * 0.8) {
        points_.pop_back();
        rss_.pop_back();
      }
      points_.push_back(index);
      rss_.push_back(
          {to_seconds(point.time), static_cast<double>(sample->steps), static_cast<double>(sample->anonymous_bytes)});
    }
  }

  void add_findings(std::vector<Finding>& findings) {
    const std::vector<Growth> growing = find_growing_lines();
    for (const Growth& growth : growing) findings.push_back(describe(growth));
    add_copy_on_write(findings);
    const bool heap_grows = std::any_of(growing.begin(), growing.end(),
                                        [](const Growth& growth) { return growth.view != View::kResident; });
    if (process_ && !heap_grows) add_retention(findings);
  }

 private:
  std::string place_of(const Frames& frames) {
    const FrameRef* frame = names_.blamed_frame(frames);
    if (frame && is_managed(**frame)) return source_place(**frame);
    if (!frame || (*frame)->file.empty()) return names_.site(frames);
    return names_.of(*frame).text + " (" + source_place(**frame) + ")";
  }

  // Stacks that share this are judged together.
  std::string line_of(const Stack& stack) { return with_labels(place_of(*stack.frames), stack.labels); }

  [[nodiscard]] std::vector<Sample> sum(const SeriesList& list) const {
    std::vector<Sample> samples = rss_;
    for (std::size_t index = 0; index < samples.size(); ++index) {
      samples[index].bytes = 0;
      for (const History::Series* series : list)
        samples[index].bytes += static_cast<double>(series->bytes_at(points_[index]));
    }
    return samples;
  }

  // A leak may begin long after the trace did, so the later half and quarter are also tried alone.
  static std::optional<Trend> find_recent_growth(std::span<const Sample> samples, double least_gain) {
    for (const std::size_t share : {1, 2, 4}) {
      if (share != 1 && samples.size() / share < 2 * kFewestSamples) break;
      if (auto trend = find_growth(samples.last(samples.size() / share), least_gain)) return trend;
    }
    return std::nullopt;
  }

  std::vector<Growth> find_growing_lines() {
    // Windows can speak for the resident view even where it has no rows.
    std::map<View, std::map<std::string, SeriesList>, ByGrowthRank> lines{{View::kResident, {}}};
    for (const History::Series* series : series_) {
      // What has not changed since its first rise cannot be growing, and is most of any table.
      if (series->changes.size() > 1 && !is_copy_on_write(series->stack))
        lines[series->stack.view][line_of(series->stack)].push_back(series);
    }
    std::vector<Growth> growing;
    double explained_per_second = 0;
    for (const auto& [view, by_line] : lines) {
      std::vector<Growth> found;
      for (const auto& [line, list] : by_line) {
        const Stack& largest = (*std::max_element(list.begin(), list.end(), [](const auto* a, const auto* b) {
                                 return a->stack.live_bytes < b->stack.live_bytes;
                               }))->stack;
        if (std::any_of(growing.begin(), growing.end(),
                        [&line = line](const Growth& known) { return known.line == line; }))
          continue;
        const auto trend = find_recent_growth(sum(list), largest.estimated ? kLeastEstimatedGain : kLeastGain);
        if (trend) found.push_back({line, view, &largest, *trend});
      }
      if (view == View::kResident) {
        const auto lasting = find_lasting_line();
        if (lasting) found = {*lasting};
        if (!lasting && !windows_.empty() && process_->heap_probed && windows_.size() < kWindowsToWaitFor) continue;
        if (!blames_first_touchers(found, explained_per_second)) continue;
      }
      for (const Growth& growth : found) explained_per_second += growth.trend.per_second;
      growing.insert(growing.end(), found.begin(), found.end());
    }
    std::sort(growing.begin(), growing.end(),
              [](const Growth& a, const Growth& b) { return a.trend.per_second > b.trend.per_second; });
    // What grows a hundred times slower than the worst is a distraction.
    std::erase_if(growing, [worst = growing.empty() ? 0 : growing.front().trend.per_second](const Growth& growth) {
      return growth.trend.per_second < worst / 100;
    });
    growing.resize(std::min(growing.size(), kMostGrowthFindings));
    return growing;
  }

  // A leak often takes memory that a temporary touched first. Windows see the leak itself: its blocks outlast them.
  std::optional<Growth> find_lasting_line() {
    const auto trend =
        process_ && process_->mode == Mode::kWindows ? find_recent_growth(rss_, kLeastEstimatedGain) : std::nullopt;
    if (!trend) return std::nullopt;
    struct Evidence {
      std::uint64_t bytes = 0;
      std::set<Duration> windows;
      const Stack* largest = nullptr;
    };
    std::map<std::string, Evidence> lines;
    for (const Window& window : windows_) {
      for (const Stack& stack : window.stacks) {
        Evidence& evidence = lines[line_of(stack)];
        evidence.bytes += stack.live_bytes;
        evidence.windows.insert(window.start);
        if (!evidence.largest || stack.live_bytes > evidence.largest->live_bytes) evidence.largest = &stack;
      }
    }
    // Any block may outlast a window by chance, so a line must do it again and again.
    std::erase_if(lines, [&](const auto& entry) {
      return entry.second.windows.size() < std::max<std::size_t>(2, windows_.size() / 2);
    });
    const auto most = std::max_element(lines.begin(), lines.end(), [](const auto& a, const auto& b) {
      return std::pair(a.second.windows.size(), a.second.bytes) < std::pair(b.second.windows.size(), b.second.bytes);
    });
    if (most == lines.end()) return std::nullopt;
    return Growth{most->first, View::kResident, most->second.largest, *trend, most->second.windows.size()};
  }

  // The first to touch a page is not always its owner, so they are blamed only where the owners cannot be seen.
  [[nodiscard]] bool blames_first_touchers(const std::vector<Growth>& found, double explained_per_second) const {
    double per_second = 0;
    for (const Growth& growth : found) per_second += growth.trend.per_second;
    return !sees_heap() && per_second > 2 * explained_per_second;
  }

  [[nodiscard]] bool sees_heap() const {
    return process_ && process_->heap_probed && process_->mode == Mode::kContinuous;
  }

  [[nodiscard]] Finding describe(const Growth& growth) const {
    const auto rate = [](double bytes) { return format_bytes(static_cast<std::uint64_t>(std::max(bytes, 0.0))); };
    Finding finding{.kind = FindingKind::kGrowth,
                    .owner = owner_,
                    .view = growth.view,
                    .bytes = growth.largest->live_bytes,
                    .bytes_per_second = growth.trend.per_second,
                    .bytes_per_step = growth.trend.per_step};
    finding.message = fmt::format("{} keeps growing, by {}{} a second", growth.line,
                                  growth.largest->estimated ? "about " : "", rate(growth.trend.per_second));
    if (growth.trend.per_step) finding.message += fmt::format(" and {} a step", rate(*growth.trend.per_step));
    finding.message += growth.view == View::kResident ? ", in pages that it is the first to touch"
                                                      : fmt::format(", in the {} view", name_of(growth.view));
    if (growth.windows != 0) {
      finding.message = fmt::format(
          "{} is the likely cause of an RSS that keeps growing, by {} a second: its blocks outlasted {} of the last {} "
          "windows",
          growth.line, rate(growth.trend.per_second), growth.windows, windows_.size());
    }
    if (limit_ && !growth.view->on_device && device_of(*growth.largest).empty()) {
      constexpr double kCentury = 3e9;
      const auto room = static_cast<double>(limit_->bytes - std::min(limit_->bytes, limit_->used_bytes));
      finding.time_to_limit = std::chrono::duration_cast<Duration>(
          std::chrono::duration<double>(std::min(room / growth.trend.per_second, kCentury)));
      finding.message += fmt::format("; at that rate the memory limit of {} is reached in {}",
                                     format_bytes(limit_->bytes), format_duration(*finding.time_to_limit));
    }
    finding.stacks["allocated"] = {*growth.largest->frames};
    return finding;
  }

  void add_copy_on_write(std::vector<Finding>& findings) {
    std::uint64_t total = 0;
    std::map<std::string, std::pair<std::uint64_t, const Stack*>> by_line;
    for (const History::Series* series : series_) {
      const Stack& stack = series->stack;
      if (!is_copy_on_write(stack)) continue;
      total += stack.live_bytes;
      auto& [bytes, largest] = by_line[line_of(stack)];
      bytes += stack.live_bytes;
      if (!largest || stack.live_bytes > largest->live_bytes) largest = &stack;
    }
    if (total < kLeastUnblamedBytes) return;
    const auto& [line, most] = *std::max_element(
        by_line.begin(), by_line.end(), [](const auto& a, const auto& b) { return a.second.first < b.second.first; });
    Finding finding{.kind = FindingKind::kCopyOnWrite, .owner = owner_, .view = View::kResident, .bytes = total};
    finding.message = fmt::format("about {} shared since a fork has been copied, {} of it by {}{}", format_bytes(total),
                                  format_bytes(most.first), line,
                                  user_frame(*most.second->frames)
                                      ? "; Python writes to every object that it reads, so keep shared data in arrays"
                                      : "");
    finding.stacks["at"] = {*most.second->frames};
    findings.push_back(std::move(finding));
  }

  void add_retention(std::vector<Finding>& findings) const {
    // An allocator rightly keeps what a program is about to use again, so the heap must have stayed far below the RSS.
    constexpr std::size_t kRecentPoints = 3;
    const RssAccount& account = process_->account;
    if (account[AccountPart::kHeldByAllocator] < std::max(kLeastUnblamedBytes, account[AccountPart::kLiveHeap] / 2) ||
        points_.size() < kRecentPoints)
      return;
    SeriesList heap;
    for (const History::Series* series : series_) {
      if (series->stack.view == View::kHeap) heap.push_back(series);
    }
    const std::vector<Sample> samples = sum(heap);
    const auto recent = std::span(samples).last(std::max(kRecentPoints, samples.size() / 4));
    const double ceiling = static_cast<double>(account[AccountPart::kLiveHeap]) +
                           static_cast<double>(account[AccountPart::kHeldByAllocator]) / 4;
    if (std::any_of(recent.begin(), recent.end(), [&](const Sample& sample) { return sample.bytes > ceiling; })) return;
    findings.push_back(
        {.kind = FindingKind::kRetention,
         .owner = owner_,
         .message = fmt::format(
             "the allocator holds about {} that the program has freed, beside {} that is live; no stack is to blame. "
             "Fragmentation or idle arenas keep it: try MALLOC_ARENA_MAX, malloc_trim, or the allocator's own purging",
             format_bytes(account[AccountPart::kHeldByAllocator]), format_bytes(account[AccountPart::kLiveHeap])),
         .bytes = account[AccountPart::kHeldByAllocator]});
  }

  Owner owner_;
  const Process* process_;  // null for a cgroup
  std::optional<LimitAhead> limit_;
  const SeriesList& series_;
  FrameNames& names_;
  std::span<const Window> windows_;
  std::vector<std::size_t> points_;  // those at which the process ran
  std::vector<Sample> rss_;
};

}  // namespace

void judge(const History& history, Snapshot& snapshot) {
  account_for_rss(snapshot);
  std::erase_if(snapshot.findings, [](const Finding& finding) { return is_verdict(finding.kind); });
  std::unordered_map<Owner, SeriesList> by_owner;
  for (const auto& [id, series] : history.series()) by_owner[series.stack.owner].push_back(&series);
  FrameNames names;
  const auto judge_owner = [&](Owner owner) {
    Judge(history, snapshot, owner, by_owner[owner], names).add_findings(snapshot.findings);
  };
  for (const Process& process : snapshot.processes) judge_owner(process.id);
  for (const Cgroup& cgroup : snapshot.cgroups) judge_owner(cgroup.id);
}

}  // namespace livebytes
