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

  // Does nothing if the binary's probes are attached already.
  Status attach(const std::shared_ptr<const LoadedBinary>& loaded);
  // Attaches every probe again through another thread.
  Status move_to(int tid);

 private:
  Uprobes& uprobes_;
  Anchor anchor_;
  std::map<std::shared_ptr<const LoadedBinary>, std::vector<Link>> links_;
};

}  // namespace livebytes
