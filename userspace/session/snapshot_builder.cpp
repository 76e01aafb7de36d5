#include "session/snapshot_builder.h"

#include "base/units.h"

namespace livebytes {

SnapshotBuilder::SnapshotBuilder(Snapshot blank, const Snapshot* previous, std::uint32_t& last_cgroup_id)
    : snapshot_(std::move(blank)), last_cgroup_id_(last_cgroup_id) {
  if (previous == nullptr) return;
  for (const Cgroup& cgroup : previous->cgroups) cgroup_ids_[cgroup.path] = cgroup.id;
  snapshot_.stacks.reserve(previous->stacks.size());
}

void SnapshotBuilder::begin_source(const ViewSet& views) {
  views_.insert(views.begin(), views.end());
  ++sources_begun_;
}

void SnapshotBuilder::add(Process process) {
  const ProcessId id = process.id;
  processes_[id] = std::move(process);
}

CgroupId SnapshotBuilder::add(Cgroup cgroup) {
  const auto [entry, is_new] = cgroup_ids_.try_emplace(cgroup.path);
  if (is_new) entry->second = CgroupId{++last_cgroup_id_};
  cgroup.id = entry->second;
  return cgroups_.try_emplace(entry->second, std::move(cgroup)).first->first;
}

void SnapshotBuilder::add(Table table) {
  // Scatters each later source's ids, so that two sources can both count from 1.
  const std::uint64_t salt = (sources_begun_ - 1) * 0x9e3779b97f4a7c15;
  const auto* process_id = std::get_if<ProcessId>(&table.owner);
  Process* process = process_id ? &processes_.at(*process_id) : nullptr;
  (process ? process->views : cgroups_.at(std::get<CgroupId>(table.owner)).views).insert(table.view);
  views_.insert(table.view);
  for (Stack& row : table.rows) {
    row.id = StackId{static_cast<std::uint64_t>(row.id) ^ salt};
    row.view = table.view;
    row.owner = table.owner;
    if (process && table.view == View::kHeap) process->heap_allocated_bytes += row.allocated_bytes;
    snapshot_.stacks.push_back(std::move(row));
  }
}

void SnapshotBuilder::lose(std::uint64_t Lost::*total, std::uint64_t count, const Warning& warning) {
  if (count == 0) return;
  snapshot_.lost.*total += count;
  warn({format_count(count) + " " + warning.message, warning.remedy});
}

void SnapshotBuilder::note_sampling(std::uint64_t sample_bytes) {
  snapshot_.sample_bytes = std::max(snapshot_.sample_bytes, sample_bytes);
}

Snapshot SnapshotBuilder::take() {
  snapshot_.views.assign(views_.begin(), views_.end());
  for (auto& [id, process] : processes_) snapshot_.processes.push_back(std::move(process));
  for (auto& [id, cgroup] : cgroups_) snapshot_.cgroups.push_back(std::move(cgroup));
  sort_by_size(snapshot_.stacks);
  return std::move(snapshot_);
}

}  // namespace livebytes
