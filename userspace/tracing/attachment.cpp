#include "tracing/attachment.h"

namespace livebytes {

Attachment::~Attachment() {
  for (auto& [group, links] : links_) uprobes_.detach(std::move(links));
}

Result<std::vector<Link>> Attachment::link(const Group& group) {
  std::vector<PlannedProbe> probes;
  for (const PlannedProbe& planned : group.first->plan.probes) {
    if (probe_group(planned.probe) == group.second) probes.push_back(planned);
  }
  return uprobes_.attach(group.first->binary->file.fd(), probes, anchor_);
}

Status Attachment::attach(const std::shared_ptr<const LoadedBinary>& loaded, ViewSet views) {
  for (const PlannedProbe& planned : loaded->plan.probes) {
    const Group group{loaded, probe_group(planned.probe)};
    if (is_wanted(group.second, views) && !links_.contains(group)) links_.emplace(group, LB_TRY(link(group)));
  }
  return {};
}

void Attachment::keep_only(ViewSet views) {
  for (auto next = links_.begin(); next != links_.end();) {
    const bool keep = is_wanted(next->first.second, views);
    if (!keep) uprobes_.detach(std::move(next->second));
    next = keep ? std::next(next) : links_.erase(next);
  }
}

Status Attachment::move_to(int tid) {
  anchor_.tid = tid;
  for (auto& [group, links] : links_) uprobes_.detach(std::exchange(links, LB_TRY(link(group))));
  return {};
}

}  // namespace livebytes
