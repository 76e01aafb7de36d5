#include "analysis/death_tally.h"

#include "analysis/finding_order.h"
#include "base/text.h"
#include "model/cgroup_path.h"

namespace livebytes {

Workload workload_of(const Process& process, const Snapshot& snapshot) {
  const Cgroup* cgroup = snapshot.find_cgroup(process.cgroup);
  return {printable(process.comm), printable(cgroup ? cgroup->path : process.unread_cgroup), process.container,
          process.pod_uid};
}

Workload workload_of(const std::string& cgroup_path) {
  CgroupNames names = names_in_cgroup(cgroup_path);
  return {"", printable(cgroup_path), std::move(names.container), std::move(names.pod_uid)};
}

void DeathTally::forget_old(const Snapshot& snapshot) {
  std::set<Workload> old;
  for (const auto& [workload, counts] : deaths_) {
    if (snapshot.elapsed - counts.last > kKeptFor) old.insert(workload);
  }
  if (old.empty()) return;
  for (const Process& process : snapshot.processes) old.erase(workload_of(process, snapshot));
  for (const Workload& workload : old) deaths_.erase(workload);
}

const Deaths& DeathTally::add(const Snapshot& snapshot) {
  forget_old(snapshot);
  std::erase_if(counted_, [&](ProcessId id) { return !snapshot.has(id); });
  for (const Finding& finding : snapshot.findings) {
    const Process* process = snapshot.process_of(finding.owner);
    if (!process || !is_sudden_death(finding) || !counted_.insert(process->id).second) continue;
    Workload workload = workload_of(*process, snapshot);
    if (deaths_.size() >= kMostWorkloads && !deaths_.contains(workload)) workload = {"other", "other"};
    DeathCounts& counts = deaths_[workload];
    ++(finding.kind == FindingKind::kOomKill ? counts.oom_kills : counts.crashes);
    counts.last = snapshot.elapsed;
  }
  return deaths_;
}

}  // namespace livebytes
