#include "exporters/html/page_summary.h"

#include <fmt/core.h>

#include "base/units.h"
#include "exporters/common/json_values.h"

namespace livebytes {
namespace {

// `totals` is a process's RSS, or a cgroup's usage, at each time.
PageJson page_owner(const PageSubject& subject, const Owner& owner,
                    const std::vector<std::optional<std::uint64_t>>& totals) {
  PageJson json{{"id", number_of(owner)},
                {"name", subject.snapshot.title(owner)},
                {"end", subject.timeline.times.size()},
                {"views", PageJson::object()}};
  for (const std::optional<std::uint64_t>& bytes : totals) json["totals"].push_back(PageJson(value_or_null(bytes)));
  if (const auto track = subject.timeline.tracks.find(owner); track != subject.timeline.tracks.end()) {
    json["end"] = track->second.end;
    for (const auto& [view, bytes] : track->second.views) json["views"][std::string(name_of(view))] = bytes;
  }
  return json;
}

PageJson page_process(const PageSubject& subject, const Process& process) {
  const std::optional<Duration> census_age = subject.snapshot.census_age(process);
  PageJson cgroups = PageJson::array();
  for (const std::optional<CgroupId>& cgroup : {process.cgroup, process.limiting_cgroup}) {
    if (cgroup) cgroups.push_back(number_of(*cgroup));
  }
  PageJson json = page_owner(subject, process.id, subject.timeline.tracks.at(process.id).rss);
  json.update({{"status", state_of(process)},
               {"running", !process.exit},
               {"windows", process.mode == Mode::kWindows},
               {"seenFromStart", process.seen_from_start},
               {"censusAge", seconds_or_null(census_age)},
               {"bytes", process.rss_bytes},
               {"account", process.account.bytes},
               {"charge", charge_of(process).bytes},
               {"cgroups", cgroups},
               {"warnings", json_of(process.warnings)}});
  return json;
}

// The timeline has a track only for a cgroup that has rows.
PageJson page_cgroup(const PageSubject& subject, const Cgroup& cgroup) {
  std::vector<std::optional<std::uint64_t>> usage(subject.timeline.times.size());
  for (std::size_t point = 0; point + 1 < usage.size(); ++point) {
    if (const auto* sample = subject.snapshot.history->points()[point].find(cgroup.id))
      usage[point] = sample->total_bytes;
  }
  usage.back() = cgroup.usage_bytes;
  PageJson json = page_owner(subject, cgroup.id, usage);
  json.update({{"bytes", cgroup.usage_bytes},
               {"limit", value_or_null(cgroup.limit_bytes)},
               {"ended", cgroup.ended},
               {"holdsTracer", cgroup.holds_tracer},
               {"charge", cgroup.parts.bytes}});
  return json;
}

}  // namespace

PageJson page_summary(const PageSubject& subject) {
  const Snapshot& snapshot = subject.snapshot;
  const std::optional<Duration>& interval = subject.options.live_interval;
  PageJson data{
      {"liveInterval", seconds_or_null(interval)},
      {"view", name_of(subject.options.view)},
      {"viewWasChosen", subject.options.view_was_chosen},
      {"started", snapshot.started.time_since_epoch() / std::chrono::milliseconds(1)},
      {"sampleBytes", snapshot.sample_bytes},
      {"censusOnly", snapshot.is_census_only()},
      {"selection", snapshot.selection},
      {"lost", {{"blocks", snapshot.lost.blocks}, {"stacks", snapshot.lost.stacks}, {"events", snapshot.lost.events}}},
      {"warnings", json_of(snapshot.warnings)},
      {"processes", PageJson::array()},
      {"cgroups", PageJson::array()},
      {"noFindings", snapshot.too_short_to_judge ? fmt::format("None yet: {}.", kTooShortToJudge) : "None."}};
  if (const std::optional<PeakTable>& peak = snapshot.peak_of)
    data["peak"] = {{"view", name_of(peak->view)}, {"time", to_seconds(peak->time)}};
  if (subject.difference)
    data["difference"] = {{"before", subject.difference->before_title}, {"after", subject.difference->after_title}};
  for (const ChargePartInfo& part : kChargeParts) data["chargeParts"].push_back(part.name);
  for (const AccountPartInfo& part : kAccountParts) data["parts"].push_back(part.words);
  for (const Duration time : subject.timeline.times) data["times"].push_back(to_seconds(time));
  for (const Process& process : snapshot.processes) data["processes"].push_back(page_process(subject, process));
  for (const Cgroup& cgroup : snapshot.cgroups) data["cgroups"].push_back(page_cgroup(subject, cgroup));
  return data;
}

}  // namespace livebytes
