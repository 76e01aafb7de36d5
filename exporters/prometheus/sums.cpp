#include "exporters/prometheus/sums.h"

#include <algorithm>

#include "analysis/death_tally.h"
#include "base/text.h"
#include "model/finding_topics.h"
#include "model/names.h"

namespace livebytes {
namespace {

// The position of each owner's group.
using GroupIndexes = std::unordered_map<Owner, std::size_t>;

void add_site(SiteSums& sites, const Stack& stack, FrameNames& names) {
  sites.bytes += stack.live_bytes;
  // Files come and go, and their names are the target's data.
  if (stack.live_bytes > 0)
    sites.all[with_labels(names.site(*stack.frames), without(stack.labels, {kFileLabel, kOpenByLabel}))] +=
        stack.live_bytes;
}

// A view without a table gets no series, as a zero would say that it is empty. Nor does one that nothing feeds.
void add_empty_views(OwnerSums& group, const ViewSet& with_tables, const ViewSet& probed, const Snapshot& snapshot) {
  for (const View view : snapshot.views) {
    if (with_tables.contains(view) && (!view->needs_library || probed.contains(view))) group.usage.try_emplace(view);
  }
}

void add_charge(OwnerSums& group, const Charge& charge) {
  for (const ChargePartInfo& part : kChargeParts) group.charge[part.value] += charge[part.value];
}

void add_finding(OwnerSums& group, const Finding& finding, const MetricLimits& limits, FrameNames& names) {
  std::string site;
  for (const char* role : {"grew", "allocated", "at"}) {
    if (const auto stack = finding.stacks.find(role); stack != finding.stacks.end())
      site = names.site(stack->second.frames);
  }
  if (finding.kind == FindingKind::kCgroupGrowth) site = printable(finding.part);
  if (finding.kind == FindingKind::kCopyOnWrite && !finding.cause.empty()) site = kCollectorFrame;
  if (group.findings.size() >= limits.sites_per_process && !group.findings.contains({finding.kind, site}))
    site = kOther;
  FindingSums& sums = group.findings[{finding.kind, site}];
  ++sums.count;
  // Address space is not memory.
  if (finding.bytes_per_second && !is_of_address_space(finding))
    sums.bytes_per_second = sums.bytes_per_second.value_or(0) + *finding.bytes_per_second;
  if (finding.time_to_limit)
    sums.time_to_limit = std::min(*finding.time_to_limit, sums.time_to_limit.value_or(Duration::max()));
}

// Running processes first, then the largest.
std::vector<const Process*> rank_processes(const Snapshot& snapshot) {
  std::vector<const Process*> ranked;
  ranked.reserve(snapshot.processes.size());
  for (const Process& process : snapshot.processes) ranked.push_back(&process);
  const auto rank = [](const Process* process) { return std::tuple(!process->exit, process->rss_bytes, process->id); };
  std::sort(ranked.begin(), ranked.end(), [&](const Process* a, const Process* b) { return rank(a) > rank(b); });
  return ranked;
}

GroupIndexes group_processes(const Snapshot& snapshot, std::size_t limit, std::vector<OwnerSums>& groups) {
  // An exec or a reused pid repeats a process's labels. The newest keeps them.
  std::map<std::pair<int, std::string>, ProcessId> owners;
  for (const Process& process : snapshot.processes) owners[{process.pid, printable(process.comm)}] = process.id;

  GroupIndexes indexes;
  std::optional<std::size_t> other;
  std::size_t named = 0;
  for (const Process* process : rank_processes(snapshot)) {
    const std::string comm = printable(process->comm);
    const bool is_named = named < limit && owners.at({process->pid, comm}) == process->id;
    if (is_named) {
      ++named;
      groups.push_back({.process = process, .workload = workload_of(*process, snapshot)});
    } else if (!other) {
      other = groups.size();
      groups.emplace_back();
    }
    OwnerSums& group = groups[indexes[process->id] = is_named ? groups.size() - 1 : *other];
    if (is_named || !process->is_past) {
      group.rss_bytes += process->rss_bytes;
      add_charge(group, charge_of(*process));
    }
    group.running += process->exit ? 0 : 1;
    ++(process->mode == Mode::kWindows ? group.in_windows : group.continuous);
    group.slowdown = std::max(group.slowdown, process->slowdown);
    add_empty_views(group, process->views, process->probed_views, snapshot);
  }
  return indexes;
}

void group_cgroups(const Snapshot& snapshot, std::size_t limit, std::vector<OwnerSums>& groups, GroupIndexes& indexes) {
  // Merged recordings can repeat a path.
  std::map<std::string, std::size_t> by_path;
  for (const Cgroup& cgroup : snapshot.cgroups) {
    const auto [entry, is_new] =
        by_path.try_emplace(by_path.size() < limit ? printable(cgroup.path) : kOther, groups.size());
    if (is_new) groups.push_back({.cgroup = entry->first, .workload = workload_of(entry->first)});
    OwnerSums& group = groups[indexes[cgroup.id] = entry->second];
    add_empty_views(group, cgroup.views, {}, snapshot);
    add_charge(group, cgroup.parts);
    group.reclaimable_bytes += cgroup.reclaimable_bytes;
    group.limit_bytes = is_new && entry->first != kOther ? cgroup.limit_bytes : std::nullopt;
  }
}

std::vector<OwnerSums> sum_by_owner(const Snapshot& snapshot, const MetricLimits& limits) {
  std::vector<OwnerSums> groups;
  GroupIndexes indexes = group_processes(snapshot, limits.processes, groups);
  group_cgroups(snapshot, limits.processes, groups, indexes);
  FrameNames names;
  for (const Finding& finding : snapshot.findings)
    add_finding(groups[indexes.at(finding.owner)], finding, limits, names);
  for (const Stack& stack : snapshot.stacks) {
    OwnerSums& group = groups[indexes.at(stack.owner)];
    ViewSums& usage = group.usage[stack.view];
    usage.allocated_bytes += stack.allocated_bytes;
    usage.allocated_blocks += stack.allocated_count;
    // A process with series of its own keeps its last figures.
    if (!group.process && !snapshot.holds_now(stack)) continue;
    add_site(usage.live, stack, names);
    usage.live_blocks += stack.live_count;
    if (!stack.complete) usage.incomplete_bytes += stack.live_bytes;
    if (is_unattributed(stack)) usage.unattributed_bytes += stack.live_bytes;
    if (is_copy_on_write(stack)) usage.copied_bytes += stack.live_bytes;
  }
  for (const Window& window : snapshot.windows) {
    OwnerSums& group = groups[indexes.at(window.process)];
    // Windows of different processes cover different times, so they have no sum.
    if (!group.process) continue;
    group.window = &window;
    for (const Stack& stack : window.stacks) add_site(group.kept_in_window[stack.view], stack, names);
  }
  return groups;
}

void choose_top_sites(std::vector<OwnerSums>& groups, const MetricLimits& limits, bool of_census) {
  struct Site {
    std::uint64_t bytes;
    const std::string* label;
    SiteSums* table;
  };
  std::vector<Site> sites;
  const auto offer = [&](View view, SiteSums& table) {
    if (view->from_census != of_census) return;
    for (const auto& [label, bytes] : table.all) {
      if (label != kOther) sites.push_back({bytes, &label, &table});
    }
  };
  for (OwnerSums& group : groups) {
    for (auto& [view, usage] : group.usage) offer(view, usage.live);
    for (auto& [view, kept] : group.kept_in_window) offer(view, kept);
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

}  // namespace

std::vector<OwnerSums> sum_for_metrics(const Snapshot& snapshot, const MetricLimits& limits) {
  std::vector<OwnerSums> groups = sum_by_owner(snapshot, limits);
  // A census has the whole heap, and its sites would crowd out those of the views that began empty.
  for (const bool of_census : {false, true}) choose_top_sites(groups, limits, of_census);
  return groups;
}

}  // namespace livebytes
