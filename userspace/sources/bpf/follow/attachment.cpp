#include "sources/bpf/follow/attachment.h"

namespace livebytes {

Attachment::~Attachment() {
  for (auto& [group, links] : links_) unlink(group, std::move(links));
}

void Attachment::unlink(const Group& group, std::vector<Link> links) {
  uprobes_.detach(std::move(links));
  if (--process_counts_[group] == 0) process_counts_.erase(group);
}

std::size_t Attachment::sharers() const {
  std::size_t most = 0;
  for (const auto& [group, links] : links_) most = std::max(most, process_counts_.at(group) - 1);
  return most;
}

Result<std::vector<Link>> Attachment::link(const Group& group, std::size_t others) {
  std::vector<PlannedProbe> probes;
  for (const PlannedProbe& planned : group.first->plan.probes) {
    if (probe_group(planned.point.probe) == group.second) probes.push_back(planned);
  }
  return uprobes_.attach(group.first->binary().file.fd(), probes, anchor_, others);
}

Status Attachment::attach(const ProbedBinaryRef& probed, const ViewSet& views) {
  for (const PlannedProbe& planned : probed->plan.probes) {
    const Group group{probed, probe_group(planned.point.probe)};
    if (!is_wanted(group.second, views) || links_.contains(group)) continue;
    const auto count = process_counts_.find(group);
    links_.emplace(group, LB_TRY(link(group, count == process_counts_.end() ? 0 : count->second)));
    ++process_counts_[group];
  }
  return {};
}

void Attachment::keep_only(const ViewSet& views) {
  for (auto next = links_.begin(); next != links_.end();) {
    const bool keep = is_wanted(next->first.second, views);
    if (!keep) unlink(next->first, std::move(next->second));
    next = keep ? std::next(next) : links_.erase(next);
  }
}

Status Attachment::move_to(int tid) {
  anchor_.tid = tid;
  for (auto& [group, links] : links_)
    uprobes_.detach(std::exchange(links, LB_TRY(link(group, process_counts_.at(group) - 1))));
  return {};
}

}  // namespace livebytes
