// The probes of one process. They outlast an exec, as the kernel applies them to the new program too.
#pragma once

#include <map>

#include "sources/bpf/follow/probed_binaries.h"
#include "sources/bpf/kernel/uprobes.h"

namespace livebytes {

class Attachment {
 public:
  // Probes come and go together: those of one binary and one view, or with no view those that count steps.
  using Group = std::pair<ProbedBinaryRef, std::optional<View>>;
  // How many processes have each group.
  using ProcessCounts = std::map<Group, std::size_t>;

  Attachment(Uprobes& uprobes, ProcessCounts& process_counts, Anchor anchor)
      : uprobes_(uprobes), process_counts_(process_counts), anchor_(anchor) {}
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment();

  [[nodiscard]] Anchor anchor() const { return anchor_; }
  // The most other processes that share any of its probes.
  [[nodiscard]] std::size_t sharers() const;

  // Attaches those of the binary's probes that feed these views, and those that count steps, unless they are already.
  Status attach(const ProbedBinaryRef& probed, const ViewSet& views);
  // Takes off the probes that feed none of these views.
  void keep_only(const ViewSet& views);
  // Attaches every probe again through another thread.
  Status move_to(int tid);

 private:
  Result<std::vector<Link>> link(const Group& group, std::size_t others);
  void unlink(const Group& group, std::vector<Link> links);

  Uprobes& uprobes_;
  ProcessCounts& process_counts_;
  Anchor anchor_;
  std::map<Group, std::vector<Link>> links_;
};

}  // namespace livebytes
