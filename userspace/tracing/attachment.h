// The probes of one process. They outlast an exec, as the kernel applies them to the new program too.
#pragma once

#include <map>

#include "kernel/uprobes.h"
#include "tracing/binary_cache.h"

namespace livebytes {

class Attachment {
 public:
  Attachment(Uprobes& uprobes, Anchor anchor) : uprobes_(uprobes), anchor_(anchor) {}
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment();

  [[nodiscard]] Anchor anchor() const { return anchor_; }

  // Attaches those of the binary's probes that feed these views, and those that count steps, unless they are already.
  Status attach(const std::shared_ptr<const LoadedBinary>& loaded, ViewSet views);
  // Takes off the probes that feed none of these views.
  void keep_only(ViewSet views);
  // Attaches every probe again through another thread.
  Status move_to(int tid);

 private:
  // Probes come and go together: those of one binary and one view, or with no view those that count steps.
  using Group = std::pair<std::shared_ptr<const LoadedBinary>, std::optional<View>>;
  Result<std::vector<Link>> link(const Group& group);

  Uprobes& uprobes_;
  Anchor anchor_;
  std::map<Group, std::vector<Link>> links_;
};

}  // namespace livebytes
