#include "tracing/attachment.h"

namespace livebytes {

Attachment::~Attachment() {
  for (auto& [loaded, links] : links_) uprobes_.detach(std::move(links));
}

Status Attachment::attach(const std::shared_ptr<const LoadedBinary>& loaded) {
  if (loaded->plan.probes.empty() || links_.contains(loaded)) return {};
  links_.emplace(loaded, LB_TRY(uprobes_.attach(loaded->binary->file.fd(), loaded->plan.probes, anchor_)));
  return {};
}

Status Attachment::move_to(int tid) {
  anchor_.tid = tid;
  for (auto& [loaded, links] : links_) {
    auto fresh = LB_TRY(uprobes_.attach(loaded->binary->file.fd(), loaded->plan.probes, anchor_));
    uprobes_.detach(std::exchange(links, std::move(fresh)));
  }
  return {};
}

}  // namespace livebytes
