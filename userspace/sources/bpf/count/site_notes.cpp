#include "sources/bpf/count/site_notes.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstring>

#include "base/text.h"
#include "process/shared_files.h"

namespace livebytes {
namespace {

template <std::size_t kSize>
std::string text_in(const char (&letters)[kSize]) {
  return {letters, strnlen(letters, kSize)};
}

std::string cache_of(const lb_site_note& note) {
  if (note.kind == LB_NOTE_KMALLOC) return "kmalloc-" + (note.number == 0 ? "large" : std::to_string(note.number));
  if (note.kind == LB_NOTE_SLAB) return note.cache[0] ? text_in(note.cache) : "slab-" + std::to_string(note.number);
  return note.kind == LB_NOTE_PAGES ? "pages" : note.kind == LB_NOTE_PERCPU ? "percpu" : "vmalloc";
}

bool has_function(const Frames& frames, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(frames, [&](const FrameRef& frame) { return contains_any(frame->function, parts); });
}

// The pages that the other allocators take are counted as their blocks.
bool feeds_an_allocator(const Frames& frames) {
  return has_function(frames, {"_slab", "slab_alloc", "kmalloc", "kmem_cache_alloc", "vmalloc", "pcpu_"});
}

// These take an area as vmalloc does, but no memory.
bool maps_other_memory(const Frames& frames) {
  return std::ranges::any_of(frames, [](const FrameRef& frame) {
    return frame->function == "vmap" || contains_any(frame->function, {"ioremap", "vm_map_ram", "vmap_pfn"});
  });
}

// The probes tell most interrupts by their stack, but not those that run on the thread's own.
bool is_in_interrupt(const Frames& frames) {
  return has_function(frames, {"_softirq", "sysvec_", "common_interrupt", "irq_work_run", "gic_handle_irq"});
}

}  // namespace

std::string name_of_file(const lb_site_note& note, std::span<const Mount> mounts) {
  if (note.count == 0) return "[no name]";
  if (note.path_end == LB_PATH_NONE) return name_of_unlisted_file(text_in(note.names[0]), note.number);
  std::string path;
  for (std::size_t name = std::min<std::size_t>(note.count, LB_MAX_NAMES); name-- > 0;)
    path += "/" + text_in(note.names[name]);
  for (const Mount& mount : note.path_end == LB_PATH_ROOTED ? mounts : std::span<const Mount>()) {
    const std::string root = mount.root == "/" ? "" : mount.root;
    if (path == root || path.starts_with(root + "/"))
      return (mount.folder == "/" ? "" : mount.folder) + path.substr(root.size());
  }
  return "..." + path;
}

std::span<const Mount> SiteNotes::mounts_of(const lb_site_note& note, int pid) {
  constexpr unsigned kMinorBits = 20;
  constexpr std::size_t kMostDevices = 4096;
  if (note.path_end != LB_PATH_ROOTED) return {};
  if (devices_.size() > kMostDevices) devices_.clear();
  const dev_t number = makedev(note.device >> kMinorBits, note.device & ((1U << kMinorBits) - 1));
  Device& device = devices_[number];
  if (std::exchange(device.last_asked, pid) == pid) return device.mounts;
  // A process that has ended has no mounts, and leaves those of the last that had.
  std::vector<Mount> mounts = read_mounts(pid);
  if (mounts.empty()) mounts = device.mounts.empty() ? read_mounts(getpid()) : device.mounts;
  std::erase_if(mounts, [&](const Mount& mount) { return mount.device != number; });
  return device.mounts = std::move(mounts);
}

void SiteNotes::apply(const lb_site_note& note, Site& site, SiteRegistry& registry, int pid) {
  site.detail = std::make_unique<SiteDetail>();
  SiteDetail& detail = *site.detail;
  if (note.kind == LB_NOTE_FILE) {
    detail.labels[kFileLabel] = name_of_file(note, mounts_of(note, pid));
    Site* lender = registry.find(SiteId{note.stack_site});
    const ProbedTable& table = registry.table(site.table);
    site.complete = lender && !table.is_left_behind && registry.table(lender->table).process == table.process;
    if (site.complete) (detail.stack = lender)->lends_its_stack = true;
    return;
  }
  const std::vector<std::uint64_t> addresses(note.frames,
                                             note.frames + std::min<__u32>(note.count, LB_MAX_KERNEL_FRAMES));
  detail.kernel_frames = kernel_names_.name(addresses);
  detail.labels[kCacheLabel] = cache_of(note);
  site.inside_allocator = (note.kind == LB_NOTE_PAGES && feeds_an_allocator(detail.kernel_frames)) ||
                          (note.kind == LB_NOTE_VMALLOC && maps_other_memory(detail.kernel_frames)) ||
                          (pid != 0 && is_in_interrupt(detail.kernel_frames));
}

}  // namespace livebytes
