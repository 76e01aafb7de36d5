#include "process/process_meter.h"

#include "process/identity.h"
#include "process/procfs.h"

namespace livebytes {

void ProcessMeter::identify(int tid, Process& process) {
  cgroups_ = read_cgroups(tid);
  ContainerIdentity identity = parse_container(cgroups_);
  process.container = std::move(identity.container);
  process.pod_uid = std::move(identity.pod_uid);
  process.rank = read_rank(tid);
  read_limit(process);
  if (const auto status = read_status(tid)) process.anonymous_bytes_at_start = status->anonymous_bytes;
}

bool ProcessMeter::measure(int tid, Process& process, bool keep_memory) {
  const auto status = read_status(tid);
  const bool has_memory = status && status->has_memory;
  if (has_memory && !keep_memory) {
    process.rss_bytes = status->rss_bytes;
    process.anonymous_bytes = status->anonymous_bytes;
    process.writable_bytes = status->writable_bytes;
  }
  read_limit(process);
  if (auto comm = read_comm(process.pid)) process.comm = std::move(*comm);
  return has_memory;
}

void ProcessMeter::read_limit(Process& process) {
  const auto [entry, is_new] = limits_.try_emplace(cgroups_);
  std::optional<MemoryLimit>& limit = entry->second;
  if (is_new) limit = read_memory_limit(cgroups_);
  if (is_new && !limit) limit = read_container_limit(cgroups_, proc_path(process.pid, "root"));
  if (!limit) return;
  process.memory_limit_bytes = limit->limit_bytes;
  process.memory_usage_bytes = limit->usage_bytes;
  process.limiting_cgroup = limit->cgroup;
}

}  // namespace livebytes
