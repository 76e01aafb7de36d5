#include "sources/bpf/kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/log.h"
#include "sources/bpf/kernel/maps.h"
#include "sources/bpf/kernel/multi_link.h"
#include "sources/bpf/plan/view_slots.h"
#include "tracer.skel.h"

namespace livebytes {
namespace {

struct ProgramInfo {
  std::string_view name;
  std::string_view feature;
};

constexpr std::array kProgramFeatures{
    ProgramInfo{"perf_", "allocator probes"},
    ProgramInfo{"multi", "allocator probes on multi links (try --disable multi-links)"},
    ProgramInfo{"session", "allocator probes on session links (try --disable session-links)"},
    ProgramInfo{"pages_", "the views of pages (try --view heap)"},
    ProgramInfo{"kernel_", "the kernel view"},
    ProgramInfo{"kprobe_", "hooks on its functions (try --disable function-hooks)"},
    ProgramInfo{"fentry_", "hooks on its functions (try --disable function-hooks)"},
    ProgramInfo{"stock_", "setting up its tables"},
    ProgramInfo{"on_syscall", "following mappings"},
    ProgramInfo{"on_range", "following mappings"},
    ProgramInfo{"on_", "following processes"},
};

// libbpf tells which program the verifier refused only in its messages, and takes no context for them.
thread_local std::string refused_program;

int take_libbpf_message(libbpf_print_level level, const char* format, va_list arguments) {
  if (level != LIBBPF_WARN) return 0;
  if (std::string_view(format).find("prog '%s'") != std::string_view::npos && refused_program.empty()) {
    va_list copy;
    va_copy(copy, arguments);
    refused_program = va_arg(copy, const char*);
    va_end(copy);
  }
  return is_verbose() ? std::vfprintf(stderr, format, arguments) : 0;
}

Error load_error(int code) {
  for (const ProgramInfo& info : kProgramFeatures) {
    if (!refused_program.starts_with(info.name)) continue;
    return Error("Linux " + kernel_release() + " refused the BPF program for " + std::string(info.feature))
        .with_hint("--verbose shows the verifier's log");
  }
  return Error::from_errno(code, "create the BPF tables on Linux " + kernel_release())
      .with_hint("raise the memory and locked-memory limits, or lower --max-stacks; --verbose shows more");
}

std::uint32_t own_pid_namespace() {
  constexpr ino_t kFirstNamespace = 0xeffffffc;
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == kFirstNamespace ? 0 : status.st_ino;
}

// The main stack lies at the top of the address space; on arm64 the bits above that hold signatures.
std::uint64_t user_address_mask() {
  return std::bit_ceil(reinterpret_cast<std::uint64_t>(program_invocation_name)) - 1;
}

std::uint32_t slot_bits(const ViewSet& views) {
  std::uint32_t bits = 0;
  for (const View view : views) bits |= 1U << slot_of(view)->slot;
  return bits;
}

std::uint64_t skipped_runs_of(const bpf_program* program) {
  bpf_prog_info info{};
  std::uint32_t size = sizeof(info);
  const bool known =
      bpf_program__autoload(program) && bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0;
  return known ? info.recursion_misses : 0;
}

}  // namespace

Programs::~Programs() {
  tracepoints_.clear();
  hooks_ = {};
  tracer_bpf__destroy(skeleton_);
}

Result<std::unique_ptr<Programs>> Programs::load(const TraceSettings& trace, const Features& features,
                                                 const KernelTypes& types) {
  std::unique_ptr<Programs> programs(new Programs());
  programs->features_ = features;
  libbpf_set_print(take_libbpf_message);
  LB_TRY(programs->configure(trace, types));
  LB_TRY(programs->load_into_kernel());
  LB_TRY(programs->attach_tracepoints());
  programs->warnings_ = programs->hooks_.warnings();
  auto warning = programs->hidden_pages_.set_up_paging(bpf_program__fd(programs->skeleton_->progs.try_paging),
                                                       programs->settings_.address_mask, programs->shared().paging);
  if (warning) programs->warnings_.push_back(std::move(*warning));
  return programs;
}

void Programs::size_maps(const TraceSettings& trace) {
  const ViewSet& views = trace.plan.views;
  const bool has_pages = samples_pages(views);
  const auto size_hash = [&](bpf_map* map, std::uint32_t if_lazy, std::uint32_t if_allocated) {
    bpf_map__set_max_entries(map, features_.lazy_maps ? if_lazy : if_allocated);
    bpf_map__set_map_flags(map, features_.lazy_maps ? BPF_F_NO_PREALLOC : 0);
  };
  auto& maps = skeleton_->maps;
  size_hash(maps.threads, 128 << 10, 16 << 10);
  size_hash(maps.site_by_hash, trace.max_stacks, trace.max_stacks);
  bpf_map__set_max_entries(maps.probe_by_address, features_.cookies ? 1 : 64 << 10);

  const std::uint32_t pages = std::min<std::uint32_t>(trace.max_blocks, features_.lazy_maps ? 1 << 20 : 256 << 10);
  shared().page_room = {pages, pages / 4};
  size_hash(maps.pages, has_pages ? pages : 1, has_pages ? pages : 1);
  bpf_map__set_max_entries(maps.unchecked, has_pages ? 128 << 10 : 1);
  bpf_map__set_max_entries(maps.arenas, views.contains(View::kResident) ? 32 << 10 : 1);
  const bool watches = views.contains(View::kResident) || views.contains(View::kMappings);
  size_hash(maps.watchlist, watches ? 256 << 10 : 1, watches ? 64 << 10 : 1);

  const std::uint32_t kernel_blocks =
      views.contains(View::kKernel) ? std::min<std::uint32_t>(trace.max_blocks, 512 << 10) : 1;
  shared().kernel_room = {kernel_blocks, kernel_blocks / 2};
  bpf_map__set_max_entries(maps.kernel_blocks, kernel_blocks);

  bpf_map__set_max_entries(maps.last_blocks, trace.plan.check ? 256 << 10 : 1);
  bpf_map__set_max_entries(maps.free_sites, trace.max_stacks);
  bpf_map__set_max_entries(maps.sites, max_sites_);
  bpf_map__set_max_entries(maps.site_peaks, trace.keeps_peaks ? max_sites_ : 1);
  bpf_map__set_max_entries(maps.table_peaks, trace.keeps_peaks ? 2 * LB_MAX_PROCESSES : 1);
  bpf_map__set_max_entries(maps.busy_rows, (settings_.shard_mask + 1) * LB_BUSY_ROWS);
}

Status Programs::configure(const TraceSettings& trace, const KernelTypes& types) {
  skeleton_ = tracer_bpf__open();
  if (!skeleton_) return Error::from_errno(errno, "open the BPF programs");
  const auto cpus = static_cast<std::uint32_t>(std::max(libbpf_num_possible_cpus(), 1));
  const ViewSet& views = trace.plan.views;
  const bool mapped = views.contains(View::kMapped);
  max_sites_ = trace.max_stacks + kReservedSites;
  settings_ = {.min_size = trace.plan.min_size,
               .max_size = trace.max_size,
               .address_mask = user_address_mask(),
               .pid_namespace = own_pid_namespace(),
               .has_cookies = features_.cookies,
               .shard_mask = std::min<std::uint32_t>(std::bit_ceil(cpus), LB_MAX_SHARDS) - 1,
               .page_size = static_cast<__u32>(getpagesize()),
               .check = trace.plan.check,
               .views = slot_bits(views),
               .report_candidates = !trace.selector.empty(),
               .hooks_system_calls = mapped || trace.hold,
               .takes_fingerprints = trace.infers && trace.max_overhead,
               .logs_calls = trace.logs_calls,
               .keeps_peaks = trace.keeps_peaks,
               .cpus = cpus,
               .whole_kernel = trace.whole_kernel,
               .tracer_pid = static_cast<__u32>(getpid()),
               .reads_hidden_pages = hidden_pages_.has_variables()};
  hooks_.choose(skeleton_->obj, views, features_, types, settings_);
  skeleton_->rodata->settings = settings_;
  size_maps(trace);
  bpf_program__set_autoload(skeleton_->progs.pages_check, samples_pages(views));
  bpf_program__set_autoload(skeleton_->progs.try_paging, settings_.reads_hidden_pages != 0);

  // Perf events stay available beside the newer links, which cannot follow a process whose first thread has ended.
  const auto enable = [](bpf_program* program, bool enabled, std::uint32_t attach_type) {
    bpf_program__set_autoload(program, enabled);
    bpf_program__set_expected_attach_type(program, static_cast<bpf_attach_type>(attach_type));
  };
  enable(skeleton_->progs.multi, features_.multi_links, kAttachMulti);
  enable(skeleton_->progs.session, features_.session_links, kAttachSession);
  bpf_program__set_autoload(skeleton_->progs.on_syscall_entry, mapped);
  bpf_program__set_autoload(skeleton_->progs.on_syscall_exit, settings_.hooks_system_calls != 0);
  bpf_program__set_autoload(skeleton_->progs.on_range_chosen, views.contains(View::kResident) ||
                                                                  views.contains(View::kMappings) ||
                                                                  settings_.hooks_system_calls == 0);
  bpf_program__set_autoload(skeleton_->progs.on_rename, !trace.selector.empty());
  bpf_program__set_autoload(skeleton_->progs.on_cgroup_move, !trace.selector.empty());
  return {};
}

Status Programs::load_into_kernel() {
  const UniqueFd tier_template = LB_TRY(create_block_tier(1, features_.lazy_maps));
  const UniqueFd chunk_template = LB_TRY(create_table_chunk());
  bpf_map__set_inner_map_fd(skeleton_->maps.block_tiers, tier_template.get());
  bpf_map__set_inner_map_fd(skeleton_->maps.table_chunks, chunk_template.get());
  if (const int error = tracer_bpf__load(skeleton_); error != 0) return load_error(-error);
  return {};
}

Status Programs::attach_tracepoints() {
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton_->obj) {
    if (!std::string_view(bpf_program__name(program)).starts_with("on_") || !bpf_program__autoload(program)) continue;
    if (!tracepoints_.emplace_back(bpf_program__attach(program))) {
      return Error::from_errno(errno, std::string("attach to ") + bpf_program__section_name(program));
    }
  }
  return hooks_.attach(shared());
}

lb_shared& Programs::shared() const { return skeleton_->bss->shared; }
int Programs::map(const char* name) const { return bpf_object__find_map_fd_by_name(skeleton_->obj, name); }

const bpf_program* Programs::program(const char* name) const {
  return bpf_object__find_program_by_name(skeleton_->obj, name);
}

std::uint64_t Programs::skipped_runs() const {
  std::uint64_t total = 0;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton_->obj) {
    // The memory hooks are left out. Interrupts free pages all the time, none of them a target's, and a page whose free
    // is missed is mended at its next.
    const std::string_view name = bpf_program__name(program);
    if (name.starts_with("on_") && program != skeleton_->progs.on_signal_sent) total += skipped_runs_of(program);
  }
  return total;
}

Status Programs::stock(lb_free_list list, std::uint32_t first, std::uint32_t end) const {
  for (; first < end; first += LB_STOCKED_AT_ONCE) {
    const std::array<std::uint64_t, 3> arguments{list, first, end - first};
    bpf_test_run_opts options{.sz = sizeof(options), .ctx_in = arguments.data(), .ctx_size_in = sizeof(arguments)};
    const int run = bpf_prog_test_run_opts(bpf_program__fd(skeleton_->progs.stock_free_list), &options);
    const int error = run != 0 ? -run : static_cast<int>(options.retval);
    if (error != 0) return Error::from_errno(error, "set up the BPF tables");
  }
  return {};
}

void Programs::check_pages() const {
  constexpr int kMostRuns = 1024;
  const bpf_program* program = skeleton_->progs.pages_check;
  for (int run = 0; run < kMostRuns && bpf_program__autoload(program); ++run) {
    bpf_test_run_opts options{.sz = sizeof(options)};
    if (bpf_prog_test_run_opts(bpf_program__fd(program), &options) != 0 || options.retval == 0) return;
  }
}

void Programs::fit_kernel_blocks() const {
  constexpr std::uint32_t kFinestPeriod = 1 << 10;
  constexpr std::uint32_t kCoarsestPeriod = 1 << 30;
  const lb_room& room = shared().kernel_room;
  // From half full, each halving of the room that is left takes a quarter as many.
  std::uint32_t period = 0;
  for (auto left = std::max<__s64>(load_shared(room.left), 1); left < room.low && period < kCoarsestPeriod; left *= 2)
    period = std::max(period * 4, kFinestPeriod);
  store_shared<__u32>(shared().least_kernel_period, period);
}

std::uint64_t Programs::unmapped_bytes() const {
  std::uint64_t total = 0;
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, skeleton_->obj) {
    if (!(bpf_map__map_flags(map) & BPF_F_MMAPABLE)) total += memory_of_map(bpf_map__fd(map));
  }
  return total;
}

}  // namespace livebytes
