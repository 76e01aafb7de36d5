#include "kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "kernel/multi_link.h"

namespace livebytes {
namespace {

constexpr const char* kBtfPath = "/sys/kernel/btf/vmlinux";

UniqueFd load_empty_program(std::uint32_t attach_type) {
  const std::array<bpf_insn, 2> code{{{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options{.sz = sizeof(options), .expected_attach_type = static_cast<bpf_attach_type>(attach_type)};
  return UniqueFd(bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", code.data(), code.size(), &options));
}

// A kernel that knows the link objects to "/" as no regular file. Until 6.10 its pid filter matched only one
// thread; the mended ones refuse a negative pid before they look at the path.
bool has_link(std::uint32_t attach_type) {
  const UniqueFd program = load_empty_program(attach_type);
  const auto error_for = [&](int pid) {
    const auto link = create_multi_link({program.get(), attach_type, "/", {0}, {0}, pid});
    return link ? 0 : link.error().code();
  };
  return program && error_for(getpid()) == EBADF && error_for(-1) == EINVAL;
}

// Before this allocator, a hash map that grows from a probe could deadlock, and the kernel warns of it.
bool has_safe_map_allocator() {
  const std::unique_ptr<btf, void (*)(btf*)> types(btf__parse_raw(kBtfPath), btf__free);
  return types && btf__find_by_name_kind(types.get(), "bpf_mem_alloc", BTF_KIND_STRUCT) > 0;
}

void raise_limit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  if (setrlimit(resource, &limit) == 0 || getrlimit(resource, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(resource, &limit);
}

}  // namespace

Status check_kernel() {
  libbpf_set_print(nullptr);
  // Linux 5.10 counts maps as locked memory; and each binary and probe holds a descriptor.
  raise_limit(RLIMIT_MEMLOCK);
  raise_limit(RLIMIT_NOFILE);
  if (!load_empty_program(0)) {
    const Error error = Error::from_errno(errno, "load BPF programs");
    return error.with_hint(error.code() == EPERM ? "run as root (with sudo), or with CAP_BPF and CAP_PERFMON"
                                                 : "the kernel needs CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
  }
  if (access(kBtfPath, R_OK) != 0) {
    return Error("Linux " + kernel_release() + " offers no BTF at " + kBtfPath)
        .with_hint("mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF");
  }
  if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0) {
    return Error("Linux " + kernel_release() + " has no uprobes").with_hint("use one built with CONFIG_UPROBE_EVENTS");
  }
  return {};
}

Features detect_features(const std::vector<std::string>& disabled) {
  Features features{
      .cookies = libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, nullptr) == 1,
      .lazy_maps = has_safe_map_allocator(),
      .multi_links = has_link(kAttachMulti),
      .session_links = has_link(kAttachSession),
  };
  for (const FeatureInfo& info : kFeatures) {
    if (std::find(disabled.begin(), disabled.end(), info.name) != disabled.end()) features.*info.flag = false;
  }
  features.session_links &= features.multi_links;
  return features;
}

std::string kernel_release() {
  utsname name{};
  uname(&name);
  return name.release;
}

}  // namespace livebytes
