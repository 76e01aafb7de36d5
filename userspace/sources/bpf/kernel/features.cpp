#include "sources/bpf/kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <memory>

#include "sources/bpf/kernel/multi_link.h"

namespace livebytes {
namespace {

UniqueFd load_empty_program(std::uint32_t attach_type, bpf_prog_type type = BPF_PROG_TYPE_KPROBE,
                            std::uint32_t function = 0) {
  const std::array<bpf_insn, 2> code{{{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options{.sz = sizeof(options),
                             .expected_attach_type = static_cast<bpf_attach_type>(attach_type),
                             .attach_btf_id = function};
  return UniqueFd(bpf_prog_load(type, nullptr, "GPL", code.data(), code.size(), &options));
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

[[maybe_unused]] bool may_filter_return_probes() {
  utsname name{};
  uname(&name);
  const auto between = [&](const char* first, const char* mended) {
    return strverscmp(name.release, first) >= 0 && strverscmp(name.release, mended) < 0;
  };
  return between("6.11", "6.12.14") || between("6.13", "6.13.3");
}

// From 6.11, x86-64 return probes make a system call of their own, which seccomp filters refused until that was mended.
// A child makes that call under a filter: it is safe if the filter never sees it, or if there is no such call.
bool has_safe_return_probes() {
#if defined(__x86_64__)
  constexpr long kUretprobeCall = 335;
  const pid_t child = fork();
  if (child == 0) {
    // The real call answers a caller that is no trampoline with SIGILL.
    static sigjmp_buf refused;
    std::signal(SIGILL, [](int) { siglongjmp(refused, 1); });
    const auto call = [] { return sigsetjmp(refused, 1) != 0 || syscall(kUretprobeCall) == 0 ? 0 : errno; };
    const int plain = call();
    // Under a filter of its own, as in a container, ENOSYS may be that filter's answer, so the version must tell.
    if (plain == ENOSYS || plain == EPERM) _exit(prctl(PR_GET_SECCOMP) != 0 && may_filter_return_probes() ? 1 : 0);
    std::array<sock_filter, 4> code{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kUretprobeCall, 0, 1),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog filter{code.size(), code.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    _exit(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 && call() == EDOM ? 1 : 0);
  }
  int status = -1;
  return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
#else
  return true;
#endif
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

bool can_load_fentry(std::uint32_t function) {
  return static_cast<bool>(load_empty_program(BPF_TRACE_FENTRY, BPF_PROG_TYPE_TRACING, function));
}

Features detect_features(const KernelTypes& types, const std::vector<std::string>& disabled) {
  const bool kprobes = access("/sys/bus/event_source/devices/kprobe", F_OK) == 0;
  Features features{
      .cookies = libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, nullptr) == 1,
      // Before this allocator, a hash map that grows from a probe could deadlock, and the kernel warns of it.
      .lazy_maps = types.has_struct("bpf_mem_alloc"),
      .multi_links = has_link(kAttachMulti),
      .session_links = has_link(kAttachSession),
      .task_registers = types.function("bpf_task_pt_regs") != 0,
      .return_probes = has_safe_return_probes(),
      .breaks_shadow_stacks = types.function("shstk_prctl") != 0 && types.function("shstk_update_last_frame") == 0,
      .kprobes = kprobes,
      .function_hooks =
          kprobes || (types.function("ftrace_set_filter_ip") != 0 && can_load_fentry(types.function("vfree"))),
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
