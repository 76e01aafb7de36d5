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

struct Sites {
  std::uint64_t bytes = 0;
  std::unordered_map<std::string, std::uint64_t> all;
  std::map<std::string, std::uint64_t> top;

  void add(const Stack& stack, FrameNames& names) {
    bytes += stack.live_bytes;
    if (stack.live_bytes > 0) all[names.site(*stack.frames)] += stack.live_bytes;
  }
};

struct Usage {
  Sites live;
  std::uint64_t live_blocks = 0;
  std::uint64_t incomplete_bytes = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t allocated_blocks = 0;
  std::uint64_t copied_bytes = 0;
};

// One process, or all those that get no series of their own.
struct Group {
  const Process* process = nullptr;  // null for those
  std::uint64_t rss_bytes = 0;
  std::uint64_t running = 0;
  std::uint64_t in_windows = 0;
  std::uint64_t continuous = 0;
  double slowdown = 0;
  std::map<View, Usage> usage;
  const Window* window = nullptr;
  std::map<View, Sites> kept_in_window;
};

Labels labels_of(const Group& group, std::optional<View> view = {}) {
  Labels labels;
  if (view) labels.push_back({"view", std::string(name_of(*view))});
  const Process* process = group.process;
  labels.push_back({"pid", process ? std::to_string(process->pid) : kOther});
  labels.push_back({"comm", process ? printable(process->comm) : kOther});
  if (!process) return labels;
  if (!process->container.empty()) labels.push_back({"container", process->container});
  if (!process->pod_uid.empty()) labels.push_back({"pod", process->pod_uid});
  if (process->rank) labels.push_back({"rank", std::to_string(*process->rank)});
  return labels;
}

Labels with(Labels labels, const char* name, const std::string& value) {
  labels.push_back({name, value});
  return labels;
}

// Between windows nothing is known of the views that need allocator probes, and a zero would say that they are empty.
bool is_always_known(const Process& process, View view) {
  return process.mode == Mode::kContinuous || view == View::kResident || view == View::kDevice || view == View::kPinned;
}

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
      groups.push_back({.process = process});
    } else if (!other) {
      other = groups.size();
      groups.emplace_back();
    }
    Group& group = groups[indexes[process->id] = is_named ? groups.size() - 1 : *other];
    group.rss_bytes += process->rss_bytes;
    group.running += process->exit ? 0 : 1;
    ++(process->mode == Mode::kWindows ? group.in_windows : group.continuous);
    group.slowdown = std::max(group.slowdown, process->slowdown);
    for (const View view : snapshot.views) {
      if (is_always_known(*process, view)) group.usage.try_emplace(view);
    }
  }
  return indexes;
}

std::vector<Group> sum_by_process(const Snapshot& snapshot, std::size_t limit) {
  std::vector<Group> groups;
  const auto indexes = group_processes(snapshot, limit, groups);
  FrameNames names;
  for (const Stack& stack : snapshot.stacks) {
    Usage& usage = groups[indexes.at(stack.process)].usage[stack.view];
    usage.live.add(stack, names);
    usage.live_blocks += stack.live_count;
    usage.allocated_bytes += stack.allocated_bytes;
    usage.allocated_blocks += stack.allocated_count;
    if (!stack.complete) usage.incomplete_bytes += stack.live_bytes;
    if (stack.copy_on_write) usage.copied_bytes += stack.live_bytes;
  }
  for (const Window& window : snapshot.windows) {
    Group& group = groups[indexes.at(window.process)];
    // Windows of different processes cover different times, so they have no sum.
    if (!group.process) continue;
    group.window = &window;
    for (const Stack& stack : window.stacks) group.kept_in_window[stack.view].add(stack, names);
  }
  return groups;
}

void choose_top_sites(std::vector<Group>& groups, const MetricLimits& limits) {
  struct Site {
    std::uint64_t bytes;
    const std::string* label;
    Sites* table;
  };
  std::vector<Site> sites;
  const auto offer = [&](Sites& table) {
    for (const auto& [label, bytes] : table.all) {
      if (label != kOther) sites.push_back({bytes, &label, &table});
    }
  };
  for (Group& group : groups) {
    for (auto& [view, usage] : group.usage) offer(usage.live);
    for (auto& [view, kept] : group.kept_in_window) offer(kept);
  }
  // Ties go by label, so that equal sites do not trade places between scrapes.
  std::stable_sort(sites.begin(), sites.end(), [](const Site& a, const Site& b) {
    return a.bytes != b.bytes ? a.bytes > b.bytes : *a.label < *b.label;
  });
  std::size_t chosen = 0;
  for (const Site& site : sites) {
    if (chosen == limits.sites) break;
    if (site.table->top.size() == limits.sites_per_process) continue;
    site.table->top[*site.label] = site.bytes;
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
constexpr Metric kMode{"livebytes_mode", "1 for the way in which the process's allocators are probed."};
constexpr Metric kCopiedBytes{"livebytes_copy_on_write_bytes",
                              "Resident bytes that were copied on write after a fork."};
constexpr Metric kWindowBytes{"livebytes_window_kept_bytes",
                              "Bytes allocated in the last closed window and not freed by its end."};
constexpr Metric kWindowSiteBytes{"livebytes_window_site_kept_bytes",
                                  "Kept bytes of the window's largest allocation sites, and of all others."};
constexpr Metric kWindowStart{"livebytes_window_start_timestamp_seconds", "When the last closed window began."};
constexpr Metric kWindowEnd{"livebytes_window_end_timestamp_seconds", "When the last closed window ended."};
constexpr Metric kMemoryLimit{"livebytes_cgroup_memory_limit_bytes", "The memory limit that the process runs under."};
constexpr Metric kMemoryUsage{"livebytes_cgroup_memory_usage_bytes",
                              "What counts against that limit, less inactive file pages."};
constexpr Metric kTracerCpu{"livebytes_tracer_cpu_seconds_total", "CPU time of the tracer's own process."};
constexpr Metric kTracerMemory{"livebytes_tracer_memory_bytes", "Memory of the tracer: resident, and in BPF maps."};
constexpr Metric kSnapshotTime{"livebytes_snapshot_seconds", "How long the latest snapshot took to make."};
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

double seconds_in(Duration duration) { return std::chrono::duration<double>(duration).count(); }

void add_sites(Exposition& out, const Metric& metric, const Labels& labels, const Sites& sites) {
  std::uint64_t rest = sites.bytes;
  for (const auto& [site, bytes] : sites.top) {
    out.add(metric, with(labels, "site", site), bytes);
    rest -= bytes;
  }
  out.add(metric, with(labels, "site", kOther), rest);
}

void add_usage(Exposition& out, const Group& group, View view, const Usage& usage) {
  const Labels labels = labels_of(group, view);
  out.add(kLiveBytes, labels, usage.live.bytes);
  out.add(kLiveBlocks, labels, usage.live_blocks);
  out.add(kIncompleteBytes, labels, usage.incomplete_bytes);
  if (view == View::kResident) out.add(kCopiedBytes, labels_of(group), usage.copied_bytes);
  // Processes enter and leave "other", so its counters could fall.
  if (group.process) {
    out.add(kAllocatedBytes, labels, usage.allocated_bytes);
    out.add(kAllocatedBlocks, labels, usage.allocated_blocks);
  }
  add_sites(out, kSiteBytes, labels, usage.live);
}

void add_window(Exposition& out, const Group& group, Duration trace_start) {
  out.add(kWindowStart, labels_of(group), seconds_in(trace_start + group.window->start));
  out.add(kWindowEnd, labels_of(group), seconds_in(trace_start + group.window->end));
  for (const auto& [view, kept] : group.kept_in_window) {
    out.add(kWindowBytes, labels_of(group, view), kept.bytes);
    add_sites(out, kWindowSiteBytes, labels_of(group, view), kept);
  }
}

void add_group(Exposition& out, const Group& group) {
  for (const auto& [view, usage] : group.usage) add_usage(out, group, view, usage);
  const Labels labels = labels_of(group);
  out.add(kRss, labels, group.rss_bytes);
  out.add(kRunning, labels, group.running);
  out.add(kSlowdown, labels, group.slowdown);
  out.add(kMode, with(labels, "mode", "continuous"), group.continuous);
  out.add(kMode, with(labels, "mode", "windows"), group.in_windows);
  if (!group.process) return;
  const Process& process = *group.process;
  out.add(kProbedCalls, labels, process.probed_calls);
  if (process.memory_limit_bytes) out.add(kMemoryLimit, labels, *process.memory_limit_bytes);
  if (process.memory_usage_bytes) out.add(kMemoryUsage, labels, *process.memory_usage_bytes);
}

}  // namespace

std::string to_prometheus(const Snapshot& snapshot, const MetricLimits& limits) {
  std::vector<Group> groups = sum_by_process(snapshot, limits.processes);
  choose_top_sites(groups, limits);

  Exposition out;
  for (const Group& group : groups) {
    add_group(out, group);
    if (group.window) add_window(out, group, snapshot.started.time_since_epoch());
  }
  out.add(kTracerCpu, {}, seconds_in(snapshot.tracer_cpu_time));
  out.add(kTracerMemory, {}, snapshot.tracer_memory_bytes);
  out.add(kSnapshotTime, {}, seconds_in(snapshot.taking));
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
