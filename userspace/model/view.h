// A view is one way to count memory. Views overlap and are never summed.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <optional>
#include <set>
#include <string_view>

namespace livebytes {

struct ViewInfo {
  std::string_view name;    // an identifier
  std::string_view counts;  // completes "It counts ..."
  // Of the views in which a line grows, the one of lowest rank gets the verdict. From 1.
  int growth_rank = 0;
  bool in_trace = false;  // it is on by default
  bool in_serve = false;
  bool counts_pages = false;   // which, unlike blocks, have no size or age to be picked by
  bool on_device = false;      // so no cgroup limits it
  bool needs_library = false;  // most processes have no function that feeds it
  bool pauses = false;         // it has no table between a process's windows
  bool from_census = false;    // its rows tell what was there at the last census, whenever it was made
  bool outside_rss = false;    // what it counts is no part of a process's anonymous memory or heap
  bool quiet = false;          // the terminal shows it only if it is asked for alone, or has a finding
  std::string_view caveat;     // follows its total in the terminal report
};

// In the order in which reports show them.
inline constexpr auto kViews = std::to_array<ViewInfo>({
    {.name = "heap",
     .counts = "requested bytes of malloc-family blocks",
     .growth_rank = 6,
     .in_trace = true,
     .in_serve = true,
     .pauses = true},
    {.name = "mapped",
     .counts = "anonymous mappings that the program makes itself",
     .growth_rank = 7,
     .in_trace = true,
     .pauses = true},
    {.name = "resident",
     .counts = "physical pages, by the stack that first touched them",
     .growth_rank = 8,
     .in_trace = true,
     .in_serve = true,
     .counts_pages = true,
     .caveat = "by who first touched each page"},
    {.name = "python", .counts = "CPython's small objects", .growth_rank = 5, .needs_library = true, .pauses = true},
    {.name = "tensor",
     .counts = "PyTorch's blocks, host and device",
     .growth_rank = 1,
     .in_trace = true,
     .in_serve = true,
     .needs_library = true,
     .pauses = true},
    {.name = "device",
     .counts = "CUDA, HIP and Ascend device memory",
     .growth_rank = 2,
     .in_trace = true,
     .in_serve = true,
     .on_device = true,
     .needs_library = true},
    {.name = "pinned",
     .counts = "page-locked host memory",
     .growth_rank = 3,
     .in_trace = true,
     .in_serve = true,
     .needs_library = true},
    {.name = "pool",
     .counts = "blocks of the allocators described with --allocator",
     .growth_rank = 4,
     .needs_library = true,
     .pauses = true},
    {.name = "shared",
     .counts = "pages of tmpfs files, memfds, System V segments and shared anonymous memory",
     .growth_rank = 12,
     .in_trace = true,
     .in_serve = true,
     .counts_pages = true,
     .outside_rss = true},
    {.name = "cache",
     .counts = "pages of the page cache, by the stack that read or wrote them",
     .growth_rank = 13,
     .counts_pages = true,
     .outside_rss = true,
     .caveat = "which the kernel can drop"},
    {.name = "kernel",
     .counts = "the kernel's own blocks: kmalloc, slab caches, pages, per-CPU memory and vmalloc",
     .growth_rank = 14,
     .outside_rss = true},
    {.name = "mappings",
     .counts = "the address space of file mappings, shared mappings and threads' stacks",
     .growth_rank = 15,
     .in_trace = true,
     .in_serve = true,
     .counts_pages = true,
     .outside_rss = true,
     .quiet = true,
     .caveat = "of address space"},
    {.name = "objects",
     .counts = "every heap block in use, at its usable size, by its type and what holds it",
     .growth_rank = 9,
     .in_serve = true,
     .from_census = true},
    {.name = "inferred",
     .counts = "every heap block in use, at its usable size, by the stack that made it or blocks like it",
     .growth_rank = 11,
     .in_serve = true,
     .from_census = true},
    {.name = "threads",
     .counts = "the stack that each thread of a core was using, by where it stood",
     .growth_rank = 10,
     .from_census = true},
    {.name = "go",
     .counts = "Go's heap since the process started, as its runtime has sampled it",
     .growth_rank = 16,
     .in_trace = true,
     .in_serve = true,
     .caveat = "as of its last collection"},
});
static_assert(std::ranges::all_of(kViews,
                                  [](const ViewInfo& view) {
                                    return !view.counts.empty() && view.growth_rank > 0 &&
                                           std::ranges::count(kViews, view.name, &ViewInfo::name) == 1 &&
                                           std::ranges::count(kViews, view.growth_rank, &ViewInfo::growth_rank) == 1;
                                  }),
              "each view needs a description, and a name and a growth rank of its own");

// Refers to a row of kViews, or to another description that lasts as long, such as one from a newer build's recording.
class View {
 public:
  static const View kHeap, kMapped, kResident, kPython, kTensor, kDevice, kPinned, kPool, kShared, kCache, kKernel,
      kMappings, kObjects, kInferred, kThreads, kGo;

  constexpr View() = default;
  constexpr explicit View(const ViewInfo& info) : info_(&info) {}
  explicit View(ViewInfo&&) = delete;

  constexpr const ViewInfo* operator->() const { return info_; }

  constexpr bool operator==(View other) const { return info_ == other.info_ || info_->name == other->name; }
  // Those of kViews in its order, then the others by name.
  std::strong_ordering operator<=>(View other) const;

 private:
  const ViewInfo* info_ = kViews.data();
};

// Among kViews.
constexpr std::optional<View> view_named(std::string_view name) {
  const auto* found = std::ranges::find(kViews, name, &ViewInfo::name);
  return found == kViews.end() ? std::nullopt : std::optional(View(*found));
}

inline constexpr View View::kHeap = view_named("heap").value();
inline constexpr View View::kMapped = view_named("mapped").value();
inline constexpr View View::kResident = view_named("resident").value();
inline constexpr View View::kPython = view_named("python").value();
inline constexpr View View::kTensor = view_named("tensor").value();
inline constexpr View View::kDevice = view_named("device").value();
inline constexpr View View::kPinned = view_named("pinned").value();
inline constexpr View View::kPool = view_named("pool").value();
inline constexpr View View::kShared = view_named("shared").value();
inline constexpr View View::kCache = view_named("cache").value();
inline constexpr View View::kKernel = view_named("kernel").value();
inline constexpr View View::kMappings = view_named("mappings").value();
inline constexpr View View::kObjects = view_named("objects").value();
inline constexpr View View::kInferred = view_named("inferred").value();
inline constexpr View View::kThreads = view_named("threads").value();
inline constexpr View View::kGo = view_named("go").value();

constexpr std::string_view name_of(View view) { return view->name; }

// Keeps a copy of the description for as long as the program runs.
View described_view(const ViewInfo& info);

using ViewSet = std::set<View>;

// Those of kViews that have a trait.
ViewSet views_with(bool ViewInfo::*trait);

}  // namespace livebytes
