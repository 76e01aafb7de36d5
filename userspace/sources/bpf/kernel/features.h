// What this kernel can do beyond Linux 5.10. Distributions backport, so each is found by trying it.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "sources/bpf/kernel/kernel_types.h"

namespace livebytes {

struct Features {
  bool cookies = false;
  bool lazy_maps = false;
  bool multi_links = false;
  bool session_links = false;
  bool task_registers = false;
  bool return_probes = false;  // are safe in a process that seccomp confines
  // It has shadow stacks for programs, but its return probes do not yet update them.
  bool breaks_shadow_stacks = false;
  bool kprobes = false;
  bool function_hooks = false;  // by kprobes, or else by fentry
};

struct FeatureInfo {
  std::string_view name;
  bool Features::*flag;
  std::string_view since;
  std::string_view without;
};

inline constexpr std::string_view kTaskRegisters = "task-registers";

inline constexpr std::array kFeatures{
    FeatureInfo{"cookies", &Features::cookies, "5.15", "each probe hit takes one more map lookup"},
    FeatureInfo{kTaskRegisters, &Features::task_registers, "5.15",
                "without --pause, a census calls only many structures of a size unreachable"},
    FeatureInfo{"function-hooks", &Features::function_hooks, "5.5, with kprobes or fentry",
                "pages that NUMA balancing or swap moves go to the stack that next touches them, and the kernel view "
                "misses vmalloc and frees in bulk"},
    FeatureInfo{"lazy-maps", &Features::lazy_maps, "6.1", "tables take their memory before they fill"},
    FeatureInfo{"multi-links", &Features::multi_links, "6.10",
                "probes attach through perf events, which is slower and needs CAP_SYS_ADMIN"},
    FeatureInfo{"session-links", &Features::session_links, "6.13", "a call cannot decline its return probe"},
    FeatureInfo{"return-probes", &Features::return_probes, "6.12.14, 6.13.3 or 6.14",
                "they would crash a seccomp-confined process, so calls of CPython or a device runtime that leave by an "
                "indirect jump are lost"},
};

// Fails unless the kernel has BTF and uprobes, and lets this process load BPF.
Status check_kernel();

// The features named in `disabled`, and those that build on them, are left off.
Features detect_features(const KernelTypes& types, const std::vector<std::string>& disabled);

std::string kernel_release();

// Older kernels refuse functions with many arguments, and some refuse all. One refusal would fail the whole load.
bool can_load_fentry(std::uint32_t function);

}  // namespace livebytes
