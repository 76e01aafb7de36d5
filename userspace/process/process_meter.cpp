#include "process/process_meter.h"

#include "process/identity.h"
#include "process/procfs.h"

namespace livebytes {

const std::optional<MemoryCgroups>& CgroupCache::find(const std::string& cgroups, int pid) {
  const auto [entry, is_new] = found_.try_emplace(cgroups);
  if (is_new) entry->second = finder_.find(cgroups, pid);
  return entry->second;
}

bool measure_memory(int tid, Process& process) {
  const auto status = read_status(tid);
  if (!status || !status->has_memory) return false;
  process.rss_bytes = status->rss_bytes;
  process.anonymous_bytes = status->anonymous_bytes;
  process.shared_bytes = status->shared_bytes;
  process.swapped_bytes = status->swapped_bytes;
  process.page_table_bytes = status->page_table_bytes;
  process.writable_bytes = status->writable_bytes;
  process.threads = status->threads;
  process.measured_at = monotonic_now();
  return true;
}

void copy_memory(const Process& from, Process& to) {
  for (const auto figure : {&Process::rss_bytes, &Process::anonymous_bytes, &Process::shared_bytes,
                            &Process::swapped_bytes, &Process::page_table_bytes, &Process::writable_bytes})
    to.*figure = from.*figure;
  to.threads = from.threads;
  to.measured_at = from.measured_at;
}

void set_limit(const std::optional<MemoryLimit>& limit, Process& process) {
  process.memory_limit_bytes = limit ? std::optional(limit->limit_bytes) : std::nullopt;
  process.memory_usage_bytes = limit ? std::optional(limit->usage_bytes) : std::nullopt;
}

void ProcessMeter::identify(int tid, Process& process) {
  process.cgroup_lines = read_cgroups(tid);
  ContainerIdentity identity = parse_container(process.cgroup_lines);
  process.container = std::move(identity.container);
  process.pod_uid = std::move(identity.pod_uid);
  process.rank = read_rank(tid);
  read_limit(tid, process);
  if (const auto status = read_status(tid)) process.anonymous_bytes_at_start = status->anonymous_bytes;
}

bool ProcessMeter::measure(int tid, Process& process) {
  Process unused;
  const bool has_memory = measure_memory(tid, process.frozen ? unused : process);
  // It may have been moved. As it ends, version 1 shows it in the root.
  if (std::string lines = read_cgroups(tid);
      has_memory && !lines.empty() && lines != process.cgroup_lines && measure_memory(tid, unused))
    process.cgroup_lines = std::move(lines);
  read_limit(tid, process);
  if (auto comm = read_comm(process.pid)) process.comm = std::move(*comm);
  return has_memory;
}

void ProcessMeter::read_limit(int tid, Process& process) {
  if (const auto& found = cgroups_.find(process.cgroup_lines, tid)) set_limit(found->limit, process);
}

}  // namespace livebytes
