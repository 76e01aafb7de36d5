#include "sources/bpf/kernel/memory_hooks.h"

#include <bpf/libbpf.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <cerrno>

namespace livebytes {
namespace {

bool has_resident(const ViewSet& views) { return views.contains(View::kResident); }
bool has_file_pages(const ViewSet& views) { return views.contains(View::kShared) || views.contains(View::kCache); }
bool has_kernel(const ViewSet& views) { return views.contains(View::kKernel); }

struct TracepointHook {
  const char* program;
  const char* tracepoint;
  bool (*is_needed)(const ViewSet&);
  bool may_be_absent = false;
};

constexpr const char* kAreaTracepoint = "alloc_vmap_area";

// Frees come first, so that no block is seen made whose free could be missed.
constexpr std::array kTracepointHooks{
    TracepointHook{"pages_freed", "mm_page_free", samples_pages},
    TracepointHook{"pages_removed", "mm_filemap_delete_from_page_cache", has_file_pages},
    TracepointHook{"compaction_ended", "mm_compaction_end", samples_pages, true},
    TracepointHook{"compaction_begun", "mm_compaction_begin", samples_pages, true},
    TracepointHook{"pages_isolated", "mm_collapse_huge_page_isolate", has_resident, true},
    TracepointHook{"pages_collapsed", "mm_collapse_huge_page", has_resident, true},
    TracepointHook{"pages_allocated", "mm_page_alloc", samples_pages},
    TracepointHook{"kernel_kfree", "kfree", has_kernel},
    TracepointHook{"kernel_slab_free", "kmem_cache_free", has_kernel},
    TracepointHook{"kernel_pages_free", "mm_page_free", has_kernel},
    TracepointHook{"kernel_percpu_free", "percpu_free_percpu", has_kernel, true},
    TracepointHook{"kernel_area_free", "free_vmap_area_noflush", has_kernel, true},
    TracepointHook{"kernel_area", kAreaTracepoint, has_kernel, true},
    TracepointHook{"kernel_kmalloc", "kmalloc", has_kernel},
    TracepointHook{"kernel_kmalloc", "kmalloc_node", has_kernel, true},
    TracepointHook{"kernel_slab", "kmem_cache_alloc", has_kernel},
    TracepointHook{"kernel_slab", "kmem_cache_alloc_node", has_kernel, true},
    TracepointHook{"kernel_pages", "mm_page_alloc", has_kernel},
    TracepointHook{"kernel_percpu", "percpu_alloc_percpu", has_kernel, true},
};

struct FunctionHook {
  const char* program;                   // after "kprobe_" or "fentry_"
  std::array<const char*, 2> functions;  // the newest name first
  bool (*is_needed)(const ViewSet&);
  const char* loss;
  const char* better_tracepoint = nullptr;
};

constexpr const char* kMigrationLoss = "pages that move between NUMA nodes go to the stack that moves them";
constexpr const char* kSwapLoss = "pages that come back from swap go to their reader";
constexpr const char* kVmallocLoss = "the kernel view misses vmalloc";
constexpr std::array kVmalloc{"__vmalloc_node_range_noprof", "__vmalloc_node_range"};

constexpr std::array kFunctionHooks{
    FunctionHook{"migration", {"folio_migrate_flags", "migrate_page_states"}, samples_pages, kMigrationLoss},
    FunctionHook{"swap_fault", {"do_swap_page"}, has_resident, kSwapLoss},
    FunctionHook{"bulk_free", {"kmem_cache_free_bulk"}, has_kernel, kKernelFreesMissed},
    FunctionHook{"rcu_free", {"kvfree_call_rcu"}, has_kernel, kKernelFreesMissed},
    FunctionHook{"vfree", {"vfree"}, has_kernel, kKernelFreesMissed, kAreaTracepoint},
    FunctionHook{"vfree_atomic", {"vfree_atomic"}, has_kernel, kKernelFreesMissed, kAreaTracepoint},
    FunctionHook{"vmalloc_return", kVmalloc, has_kernel, kVmallocLoss, kAreaTracepoint},
    FunctionHook{"vmalloc", kVmalloc, has_kernel, kVmallocLoss, kAreaTracepoint},
};

// Compaction and collapses can be followed without hooks.
bool can_happen_here(const char* loss) {
  struct sysinfo machine {};
  if (loss == kSwapLoss) return sysinfo(&machine) != 0 || machine.totalswap != 0;
  return loss != kMigrationLoss || access("/sys/devices/system/node/node1", F_OK) == 0;
}

void describe_arguments(const KernelTypes& types, lb_settings& settings) {
  const auto third_is_pointer = [&](const char* name) {
    const auto arguments = types.tracepoint(name);
    return arguments && arguments->size() > 2 && (*arguments)[2];
  };
  constexpr std::size_t kArgumentsWithoutSite = 7;
  const auto percpu = types.tracepoint("percpu_alloc_percpu");
  settings.kmalloc_names_cache = third_is_pointer("kmalloc");
  settings.slab_names_cache = third_is_pointer("kmem_cache_alloc");
  settings.percpu_names_site = percpu && percpu->size() > kArgumentsWithoutSite;
}

bpf_link* attach_to(bpf_program* program, const std::string& target) {
  const bpf_prog_type type = bpf_program__type(program);
  if (type == BPF_PROG_TYPE_RAW_TRACEPOINT) return bpf_program__attach_raw_tracepoint(program, target.c_str());
  if (type == BPF_PROG_TYPE_TRACING) return bpf_program__attach_trace(program);
  const bool at_return = std::string_view(bpf_program__section_name(program)) == "kretprobe";
  return bpf_program__attach_kprobe(program, at_return, target.c_str());
}

}  // namespace

void DestroyLink::operator()(bpf_link* link) const { bpf_link__destroy(link); }

void MemoryHooks::warn(const char* loss) {
  if (!can_happen_here(loss)) return;
  add_once(warnings_, {std::string(loss) + ", as the kernel's functions could not be hooked",
                       "use a kernel with CONFIG_KPROBES, or one whose fentry works"});
}

void MemoryHooks::choose(bpf_object* object, const ViewSet& views, const Features& features, const KernelTypes& types,
                         lb_settings& settings) {
  const auto program_named = [&](const std::string& name) {
    return bpf_object__find_program_by_name(object, name.c_str());
  };
  for (const FunctionHook& hook : kFunctionHooks) {
    bpf_program* kprobe = program_named(std::string("kprobe_") + hook.program);
    bpf_program* fentry = program_named(std::string("fentry_") + hook.program);
    for (bpf_program* program : {kprobe, fentry}) bpf_program__set_autoload(program, false);
    if (!hook.is_needed(views) || (hook.better_tracepoint && types.tracepoint(hook.better_tracepoint))) continue;
    const auto* function =
        std::ranges::find_if(hook.functions, [&](const char* name) { return name && types.function(name) != 0; });
    // A kernel that was built without swap or migration has no such function, and needs no hook.
    if (function == hook.functions.end() && hook.is_needed != has_kernel) continue;
    if (function == hook.functions.end() || !features.function_hooks ||
        (!features.kprobes && !can_load_fentry(types.function(*function)))) {
      warn(hook.loss);
      continue;
    }
    if (!features.kprobes) bpf_program__set_attach_target(fentry, 0, *function);
    chosen_.push_back({features.kprobes ? kprobe : fentry, *function, hook.loss});
  }
  for (const TracepointHook& hook : kTracepointHooks) {
    bpf_program__set_autoload(program_named(hook.program), false);
    if (hook.is_needed(views) && (!hook.may_be_absent || types.tracepoint(hook.tracepoint)))
      chosen_.push_back({program_named(hook.program), hook.tracepoint, nullptr});
  }
  for (const Chosen& chosen : chosen_) bpf_program__set_autoload(chosen.program, true);
  if (has_kernel(views)) describe_arguments(types, settings);
}

Status MemoryHooks::attach(lb_shared& shared) {
  for (const auto& [program, target, loss] : chosen_) {
    if (links_.emplace_back(attach_to(program, target))) {
      shared.follows_migration |= loss == kMigrationLoss;
    } else if (loss) {
      warn(loss);
    } else {
      return Error::from_errno(errno, "attach to the tracepoint " + target);
    }
  }
  return {};
}

}  // namespace livebytes
