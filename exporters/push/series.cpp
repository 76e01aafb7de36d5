#include "exporters/push/series.h"

#include "analysis/death_tally.h"
#include "base/text.h"
#include "exporters/pprof/pprof.h"
#include "exporters/pprof/store_profile.h"
#include "model/cgroup_path.h"

namespace livebytes {
namespace {

Labels own_labels(const Snapshot& snapshot, const Owner& owner) {
  const Process* process = snapshot.process_of(owner);
  const Workload workload = process ? workload_of(*process, snapshot) : workload_of(snapshot.cgroup_of(owner)->path);
  const std::string_view cgroup_name = workload.cgroup == "/" ? "machine" : base_name(workload.cgroup);
  return {{"service_name", process ? workload.comm : std::string(cgroup_name)},
          {"comm", workload.comm},
          {"pid", process ? std::to_string(process->pid) : ""},
          {"rank", process && process->rank ? std::to_string(*process->rank) : ""},
          {"container", workload.container},
          {"pod", workload.pod_uid},
          {"unit", names_in_cgroup(workload.cgroup).unit},
          {"cgroup", workload.cgroup}};
}

Labels series_labels(const Snapshot& snapshot, const Owner& owner, View view, const Labels& extra_labels) {
  Labels labels = own_labels(snapshot, owner);
  for (const auto& [name, value] : extra_labels) labels[name] = value;
  labels["view"] = name_of(view);
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  // Pyroscope demands one, and a process can clear its name.
  labels.try_emplace("service_name", "unknown");
  for (auto& [name, value] : labels) value = printable_within(value, kMostStoreTextBytes);
  return labels;
}

}  // namespace

ViewSet views_to_push(const Snapshot& snapshot, View usual) {
  const auto is_traced = [&](View view) { return std::ranges::count(snapshot.views, view) > 0; };
  const View first = is_traced(View::kInferred) ? View::kInferred : usual;
  // Go's heap is no part of these.
  const bool lacks_go = first == View::kInferred || first == View::kHeap || first == View::kObjects;
  return lacks_go && is_traced(View::kGo) ? ViewSet{first, View::kGo} : ViewSet{first};
}

std::vector<Series> series_of(const Snapshot& snapshot, const ViewSet& views, const Labels& extra_labels) {
  std::vector<Series> all;
  std::map<std::pair<Owner, View>, std::size_t> by_table;
  std::map<Labels, std::size_t> by_labels;
  for (const Stack& stack : snapshot.stacks) {
    if (!views.contains(stack.view)) continue;
    const auto [table, is_new_table] = by_table.try_emplace({stack.owner, stack.view});
    if (is_new_table) {
      const auto [place, is_new] =
          by_labels.try_emplace(series_labels(snapshot, stack.owner, stack.view, extra_labels), all.size());
      if (is_new) all.push_back({place->first, stack.view});
      table->second = place->second;
    }
    all[table->second].samples.emplace_back(sample_of(snapshot, stack)).names_owner = false;
  }
  return all;
}

void AllocatedSoFar::forget_all_but(const std::vector<Series>& all) {
  std::unordered_map<StackId, Amount> kept;
  for (const Series& series : all) {
    for (const ProfileSample& sample : series.samples) kept.insert(totals_.extract(sample.stack->id));
  }
  totals_ = std::move(kept);
}

void AllocatedSoFar::subtract_from(Series& series) const {
  for (ProfileSample& sample : series.samples) {
    const auto before = totals_.find(sample.stack->id);
    if (before == totals_.end()) continue;
    sample.allocated.bytes -= std::min(sample.allocated.bytes, before->second.bytes);
    sample.allocated.count -= std::min(sample.allocated.count, before->second.count);
  }
}

void AllocatedSoFar::note_taken(const Series& series) {
  for (const ProfileSample& sample : series.samples) {
    const Stack& stack = *sample.stack;
    if (stack.allocated_count != 0 || stack.allocated_bytes != 0)
      totals_[stack.id] = {stack.allocated_bytes, stack.allocated_count};
  }
}

}  // namespace livebytes
