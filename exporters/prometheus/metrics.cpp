#include "exporters/prometheus/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "model/cgroup_path.h"

namespace livebytes {
namespace {

using SeriesLabels = std::vector<prometheus::ClientMetric::Label>;

// What tells processes of one name apart.
void add_place(SeriesLabels& labels, const Workload& workload) {
  const CgroupNames names = names_in_cgroup(workload.cgroup);
  const auto add_if_known = [&](const char* name, const std::string& value) {
    if (!value.empty()) labels.push_back({name, value});
  };
  add_if_known("container", workload.container);
  add_if_known("pod", workload.pod_uid);
  add_if_known("unit", names.unit);
  add_if_known("cgroup", workload.cgroup);
}

SeriesLabels labels_of(const OwnerSums& group, std::optional<View> view = {}) {
  SeriesLabels labels;
  if (view) labels.push_back({"view", std::string(name_of(*view))});
  if (group.cgroup) {
    add_place(labels, group.workload);
    return labels;
  }
  const Process* process = group.process;
  labels.push_back({"pid", process ? std::to_string(process->pid) : kOther});
  labels.push_back({"comm", process ? group.workload.comm : kOther});
  add_place(labels, group.workload);
  if (process && process->rank) labels.push_back({"rank", std::to_string(*process->rank)});
  return labels;
}

SeriesLabels with(SeriesLabels labels, const char* name, const std::string& value) {
  labels.push_back({name, value});
  return labels;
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
constexpr Metric kCharged{"livebytes_charged_bytes", "The process's RSS and page tables, by part."};
constexpr Metric kCgroupCharged{"livebytes_cgroup_charged_bytes", "What the kernel charges to the cgroup, by part."};
constexpr Metric kCgroupLimit{"livebytes_cgroup_limit_bytes", "The cgroup's own memory limit."};
constexpr Metric kFinding{"livebytes_finding", "Current findings of this kind and site."};
constexpr Metric kFindingRate{"livebytes_finding_growth_bytes_per_second",
                              "How fast the memory of such findings grows."};
constexpr Metric kFindingTimeLeft{"livebytes_finding_time_to_limit_seconds",
                                  "When their cgroup reaches its memory limit, if its trend holds."};
constexpr Metric kCgroupReclaimable{"livebytes_cgroup_reclaimable_bytes",
                                    "What the kernel can drop of the cgroup's charge."};
constexpr Metric kCrashes{"livebytes_crashes_total", "Processes that have crashed."};
constexpr Metric kOomKills{"livebytes_oom_kills_total", "Processes that the kernel has killed for lack of memory."};
constexpr Metric kRunning{"livebytes_running", "1 while the process runs, 0 once its figures are its last."};
constexpr Metric kProbedCalls{"livebytes_probed_calls_total", "Calls of probed functions."};
constexpr Metric kSlowdown{"livebytes_slowdown_ratio",
                           "Estimated CPU time added by probes, as a share of running time."};
constexpr Metric kMode{"livebytes_mode", "1 for the way in which the process's allocators are probed."};
constexpr Metric kCopiedBytes{"livebytes_copy_on_write_bytes",
                              "Resident bytes that were copied on write after a fork."};
constexpr Metric kUnattributedBytes{"livebytes_unattributed_bytes", "Bytes of the inferred view that have no stack."};
constexpr Metric kCensusAge{"livebytes_census_age_seconds", "How old the process's objects and inferred views are."};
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
  void add(const Metric& metric, SeriesLabels labels, Number value) {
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

void add_sites(Exposition& out, const Metric& metric, const SeriesLabels& labels, const SiteSums& sites) {
  std::uint64_t rest = sites.bytes;
  for (const auto& [site, bytes] : sites.top) {
    out.add(metric, with(labels, "site", site), bytes);
    rest -= bytes;
  }
  out.add(metric, with(labels, "site", kOther), rest);
}

void add_usage(Exposition& out, const OwnerSums& group, View view, const ViewSums& usage) {
  const SeriesLabels labels = labels_of(group, view);
  out.add(kLiveBytes, labels, usage.live.bytes);
  out.add(kLiveBlocks, labels, usage.live_blocks);
  out.add(kIncompleteBytes, labels, usage.incomplete_bytes);
  if (view == View::kResident) out.add(kCopiedBytes, labels_of(group), usage.copied_bytes);
  if (view == View::kInferred) out.add(kUnattributedBytes, labels_of(group), usage.unattributed_bytes);
  // Owners enter and leave "other", so its counters could fall.
  if (!view->from_census && (group.process || group.cgroup.value_or(kOther) != kOther)) {
    out.add(kAllocatedBytes, labels, usage.allocated_bytes);
    out.add(kAllocatedBlocks, labels, usage.allocated_blocks);
  }
  add_sites(out, kSiteBytes, labels, usage.live);
}

void add_window(Exposition& out, const OwnerSums& group, Duration trace_start) {
  out.add(kWindowStart, labels_of(group), to_seconds(trace_start + group.window->start));
  out.add(kWindowEnd, labels_of(group), to_seconds(trace_start + group.window->end));
  for (const auto& [view, kept] : group.kept_in_window) {
    out.add(kWindowBytes, labels_of(group, view), kept.bytes);
    add_sites(out, kWindowSiteBytes, labels_of(group, view), kept);
  }
}

void add_findings(Exposition& out, const OwnerSums& group) {
  for (const auto& [key, sums] : group.findings) {
    const SeriesLabels labels =
        with(with(labels_of(group), "kind", std::string(name_of(key.first))), "site", key.second);
    out.add(kFinding, labels, sums.count);
    if (sums.bytes_per_second) out.add(kFindingRate, labels, *sums.bytes_per_second);
    if (sums.time_to_limit) out.add(kFindingTimeLeft, labels, to_seconds(*sums.time_to_limit));
  }
}

void add_deaths(Exposition& out, Deaths deaths, const std::vector<OwnerSums>& groups) {
  // increase() misses a counter's first step unless it has been scraped at zero.
  for (const OwnerSums& group : groups) {
    if (group.process) deaths.try_emplace(group.workload);
  }
  for (const auto& [workload, counts] : deaths) {
    SeriesLabels labels{{"comm", workload.comm}};
    add_place(labels, workload);
    out.add(kCrashes, labels, counts.crashes);
    out.add(kOomKills, labels, counts.oom_kills);
  }
}

void add_group(Exposition& out, const OwnerSums& group) {
  for (const auto& [view, usage] : group.usage) add_usage(out, group, view, usage);
  const SeriesLabels labels = labels_of(group);
  add_findings(out, group);
  for (const ChargePartInfo& part : kChargeParts) {
    // A process has no account of its sockets.
    if (group.cgroup || part.value <= ChargePart::kKernel || group.charge[part.value] != 0)
      out.add(group.cgroup ? kCgroupCharged : kCharged, with(labels, "part", std::string(part.name)),
              group.charge[part.value]);
  }
  if (group.limit_bytes) out.add(kCgroupLimit, labels, *group.limit_bytes);
  if (group.cgroup) return out.add(kCgroupReclaimable, labels, group.reclaimable_bytes);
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
  Exposition out;
  const std::vector<OwnerSums> groups = sum_for_metrics(snapshot, limits);
  for (const OwnerSums& group : groups) {
    add_group(out, group);
    if (const auto age = group.process ? snapshot.census_age(*group.process) : std::nullopt)
      out.add(kCensusAge, labels_of(group), to_seconds(*age));
    if (group.window) add_window(out, group, snapshot.started.time_since_epoch());
  }
  if (snapshot.deaths) add_deaths(out, *snapshot.deaths, groups);
  out.add(kTracerCpu, {}, to_seconds(snapshot.tracer_cpu_time));
  out.add(kTracerMemory, {}, snapshot.tracer_memory_bytes);
  out.add(kSnapshotTime, {}, to_seconds(snapshot.time_to_make));
  out.add(kLost, {{"kind", "blocks"}}, snapshot.lost.blocks);
  out.add(kLost, {{"kind", "stacks"}}, snapshot.lost.stacks);
  out.add(kLost, {{"kind", "events"}}, snapshot.lost.events);
  std::size_t warnings = snapshot.warnings.size();
  for (const Process& process : snapshot.processes) warnings += process.warnings.size();
  out.add(kWarnings, {}, warnings);
  out.add(kSampleInterval, {}, snapshot.sample_bytes);
  return out.text();
}

void write_metrics(const Snapshot& snapshot, const ExportOptions& /*options*/, const ByteSink& sink) {
  sink(to_prometheus(snapshot));
}

}  // namespace livebytes
