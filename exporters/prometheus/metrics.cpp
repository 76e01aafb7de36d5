#include "exporters/prometheus/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.h"
#include "model/names.h"

namespace livebytes {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

constexpr const char* kOther = "other";

struct Usage {
  std::uint64_t live_bytes = 0;
  std::uint64_t live_blocks = 0;
  std::uint64_t incomplete_bytes = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t allocated_blocks = 0;
  std::unordered_map<std::string, std::uint64_t> bytes_by_site;
  std::map<std::string, std::uint64_t> top_sites;
};

// One process, or all those that get no series of their own.
struct Group {
  std::string pid;
  std::string comm;
  std::uint64_t rss_bytes = 0;
  std::uint64_t running = 0;
  std::uint64_t probed_calls = 0;
  double slowdown = 0;
  std::map<View, Usage> usage;

  [[nodiscard]] bool is_other() const { return pid == kOther; }
};

// Running processes first, then the largest.
std::vector<const Process*> rank_processes(const Snapshot& snapshot) {
  std::vector<const Process*> ranked;
  for (const Process& process : snapshot.processes) ranked.push_back(&process);
  const auto rank = [](const Process* process) { return std::tuple(!process->exit, process->rss_bytes, process->id); };
  std::sort(ranked.begin(), ranked.end(), [&](const Process* a, const Process* b) { return rank(a) > rank(b); });
  return ranked;
}

// Makes the groups, and returns the index of each process's.
std::unordered_map<ProcessId, std::size_t> group_processes(const Snapshot& snapshot, std::size_t limit,
                                                           std::vector<Group>& groups) {
  // An exec or a reused pid repeats a process's labels. The newest keeps them.
  std::map<std::pair<int, std::string>, ProcessId> owners;
  for (const Process& process : snapshot.processes) owners[{process.pid, printable(process.comm)}] = process.id;

  std::unordered_map<ProcessId, std::size_t> indexes;
  std::optional<std::size_t> other;
  std::size_t named = 0;
  for (const Process* process : rank_processes(snapshot)) {
    const std::string comm = printable(process->comm);
    const bool is_named = named < limit && owners.at({process->pid, comm}) == process->id;
    if (is_named) {
      ++named;
      groups.push_back({.pid = std::to_string(process->pid), .comm = comm});
    } else if (!other) {
      other = groups.size();
      groups.push_back({.pid = kOther, .comm = kOther});
    }
    Group& group = groups[indexes[process->id] = is_named ? groups.size() - 1 : *other];
    group.rss_bytes += process->rss_bytes;
    group.running += process->exit ? 0 : 1;
    group.probed_calls += process->probed_calls;
    group.slowdown = std::max(group.slowdown, process->slowdown);
    for (const View view : snapshot.views) group.usage.try_emplace(view);
  }
  return indexes;
}

std::vector<Group> sum_by_process(const Snapshot& snapshot, std::size_t limit) {
  std::vector<Group> groups;
  const auto indexes = group_processes(snapshot, limit, groups);
  FrameNames names;
  for (const Stack& stack : snapshot.stacks) {
    Usage& usage = groups[indexes.at(stack.process)].usage[stack.view];
    usage.live_bytes += stack.live_bytes;
    usage.live_blocks += stack.live_count;
    usage.allocated_bytes += stack.allocated_bytes;
    usage.allocated_blocks += stack.allocated_count;
    if (!stack.complete) usage.incomplete_bytes += stack.live_bytes;
    if (stack.live_bytes > 0) usage.bytes_by_site[names.site(*stack.frames)] += stack.live_bytes;
  }
  return groups;
}

void choose_top_sites(std::vector<Group>& groups, const MetricLimits& limits) {
  struct Site {
    std::uint64_t bytes;
    const std::string* label;
    Usage* usage;
  };
  std::vector<Site> sites;
  for (Group& group : groups) {
    for (auto& [view, usage] : group.usage) {
      for (const auto& [label, bytes] : usage.bytes_by_site) {
        if (label != kOther) sites.push_back({bytes, &label, &usage});
      }
    }
  }
  // Ties go by label, so that equal sites do not trade places between scrapes.
  std::stable_sort(sites.begin(), sites.end(), [](const Site& a, const Site& b) {
    return a.bytes != b.bytes ? a.bytes > b.bytes : *a.label < *b.label;
  });
  std::size_t chosen = 0;
  for (const Site& site : sites) {
    if (chosen == limits.sites) break;
    if (site.usage->top_sites.size() == limits.sites_per_process) continue;
    site.usage->top_sites[*site.label] = site.bytes;
    ++chosen;
  }
}

struct Metric {
  const char* name;
  const char* help;
};

constexpr Metric kLiveBytes{"livebytes_live_bytes", "Bytes allocated since tracing began and not yet freed."};
constexpr Metric kLiveBlocks{"livebytes_live_blocks", "Blocks allocated since tracing began and not yet freed."};
constexpr Metric kSiteBytes{"livebytes_site_live_bytes",
                            "Live bytes of the largest allocation sites, and of all others."};
constexpr Metric kIncompleteBytes{"livebytes_incomplete_stack_live_bytes",
                                  "Live bytes whose stack could not be read to its end."};
constexpr Metric kAllocatedBytes{"livebytes_allocated_bytes_total", "Bytes allocated since tracing began."};
constexpr Metric kAllocatedBlocks{"livebytes_allocated_blocks_total", "Blocks allocated since tracing began."};
constexpr Metric kRss{"livebytes_rss_bytes", "Resident set size of the process."};
constexpr Metric kRunning{"livebytes_running", "1 while the process runs, 0 once its figures are its last."};
constexpr Metric kProbedCalls{"livebytes_probed_calls_total", "Calls of probed functions."};
constexpr Metric kSlowdown{"livebytes_slowdown_ratio", "Estimated CPU time added by probes, as a share of the rest."};
constexpr Metric kLost{"livebytes_lost_total", "What the tracer could not record."};
constexpr Metric kWarnings{"livebytes_warnings", "Warnings that the report shows with their remedies."};
constexpr Metric kSampleInterval{"livebytes_sample_interval_bytes",
                                 "Mean bytes between heap samples; 0 if figures are exact."};

// Collects series in any order and writes each family in one piece.
class Exposition {
 public:
  template <typename Number>
  void add(const Metric& metric, Labels labels, Number value) {
    prometheus::ClientMetric& series = family(metric).metric.emplace_back();
    series.label = std::move(labels);
    series.gauge.value = series.counter.value = static_cast<double>(value);
  }

  [[nodiscard]] std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  prometheus::MetricFamily& family(const Metric& metric) {
    for (prometheus::MetricFamily& known : families_) {
      if (known.name == metric.name) return known;
    }
    const bool counts = std::string_view(metric.name).ends_with("_total");
    families_.push_back(
        {metric.name, metric.help, counts ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge});
    return families_.back();
  }

  std::vector<prometheus::MetricFamily> families_;
};

void add_usage(Exposition& out, const Group& group, View view, const Usage& usage) {
  const Labels labels{{"view", std::string(name_of(view))}, {"pid", group.pid}, {"comm", group.comm}};
  out.add(kLiveBytes, labels, usage.live_bytes);
  out.add(kLiveBlocks, labels, usage.live_blocks);
  out.add(kIncompleteBytes, labels, usage.incomplete_bytes);
  // Processes enter and leave "other", so its counters could fall.
  if (!group.is_other()) {
    out.add(kAllocatedBytes, labels, usage.allocated_bytes);
    out.add(kAllocatedBlocks, labels, usage.allocated_blocks);
  }

  Labels site_labels = labels;
  site_labels.push_back({"site", ""});
  std::uint64_t rest = usage.live_bytes;
  for (const auto& [site, bytes] : usage.top_sites) {
    site_labels.back().value = site;
    out.add(kSiteBytes, site_labels, bytes);
    rest -= bytes;
  }
  site_labels.back().value = kOther;
  out.add(kSiteBytes, site_labels, rest);
}

void add_group(Exposition& out, const Group& group) {
  for (const auto& [view, usage] : group.usage) add_usage(out, group, view, usage);
  const Labels labels{{"pid", group.pid}, {"comm", group.comm}};
  out.add(kRss, labels, group.rss_bytes);
  out.add(kRunning, labels, group.running);
  out.add(kSlowdown, labels, group.slowdown);
  if (!group.is_other()) out.add(kProbedCalls, labels, group.probed_calls);
}

}  // namespace

std::string to_prometheus(const Snapshot& snapshot, const MetricLimits& limits) {
  std::vector<Group> groups = sum_by_process(snapshot, limits.processes);
  choose_top_sites(groups, limits);

  Exposition out;
  for (const Group& group : groups) add_group(out, group);
  out.add(kLost, {{"kind", "blocks"}}, snapshot.lost.blocks);
  out.add(kLost, {{"kind", "stacks"}}, snapshot.lost.stacks);
  out.add(kLost, {{"kind", "events"}}, snapshot.lost.events);
  std::size_t warnings = snapshot.warnings.size();
  for (const Process& process : snapshot.processes) warnings += process.warnings.size();
  out.add(kWarnings, {}, warnings);
  out.add(kSampleInterval, {}, snapshot.sample_bytes);
  return out.text();
}

}  // namespace livebytes
