#include "sources/bpf/kernel/multi_link.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include <cerrno>

namespace livebytes {
namespace {

// The link_create and uprobe_multi members of union bpf_attr.
struct Attributes {
  std::uint32_t program, target, attach_type, flags;
  const char* path;
  const std::uint64_t *offsets, *reference_counters, *cookies;
  std::uint32_t count, uprobe_flags, pid, padding;
};

}  // namespace

Result<UniqueFd> create_multi_link(const MultiLinkRequest& request) {
  // Pid 0 would probe every process on the machine.
  if (request.pid == 0) return Error("cannot attach probes without a process");
  const Attributes attributes{.program = static_cast<std::uint32_t>(request.program),
                              .attach_type = request.attach_type,
                              .path = request.path.c_str(),
                              .offsets = request.offsets.data(),
                              .cookies = request.cookies.data(),
                              .count = static_cast<std::uint32_t>(request.offsets.size()),
                              .uprobe_flags = request.at_return ? 1U : 0U,
                              .pid = static_cast<std::uint32_t>(request.pid)};
  UniqueFd link(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes))));
  if (!link) return Error::from_errno(errno, "attach probes");
  return link;
}

}  // namespace livebytes
