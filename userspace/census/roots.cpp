#include "census/roots.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "census/python_garbage.h"
#include "census/python_roots.h"
#include "symbols/demangle.h"

namespace livebytes {
namespace {

// Every readable page that the program can have written to, outside the allocators' own.
RangeSet memory_with_roots(const RootSources& sources) {
  RangeSet ranges;
  for (const Mapping& mapping : sources.memory.mappings()) {
    if (mapping.readable && (mapping.writable || is_anonymous(mapping)) && !is_device(mapping))
      ranges.add({mapping.start, mapping.end});
  }
  // Some of it is made read-only once it is filled in.
  for (const LoadedModule& module : sources.modules.all()) {
    for (const AddressRange& data : module.data) ranges.add({data.start, std::min(data.end, module.range.end)});
  }
  ranges.remove(sources.memory.too_large());
  ranges.remove(sources.territory);
  return ranges;
}

// Names the globals of a module in which pointers are found, in order of address.
class Globals {
 public:
  Globals(LoadedModule& module, RootMarker& marker, Paths& paths, bool wants_names)
      : module_(module), marker_(marker), paths_(paths), wants_names_(wants_names) {}

  void offer(std::uint64_t place, std::uint64_t word) {
    // With no symbol, a long row of pointers is taken for one array.
    constexpr std::uint64_t kWidestGap = 256;
    constexpr std::size_t kLongRow = 32;
    const DataSymbol* symbol = wants_names_ ? Modules::symbol_at(module_, place) : nullptr;
    if (symbol || place - std::exchange(last_place_, place) > kWidestGap) finish();
    if (symbol) {
      if (std::exchange(symbol_, symbol) != symbol)
        symbol_root_ = paths_.root(RootClass::kGlobal, data_name(Modules::name_of(module_, *symbol)));
      return marker_.hold(place, word, symbol_root_);
    }
    row_.emplace_back(place, word);
    if (!array_ && row_.size() == kLongRow) array_ = unnamed(row_.front().first);
    if (array_) hold_row();
  }

  void finish() {
    hold_row();
    array_.reset();
  }

 private:
  void hold_row() {
    for (const auto& [place, word] : row_) marker_.hold(place, word, array_ ? *array_ : unnamed(place));
    row_.clear();
  }

  PathId unnamed(std::uint64_t place) {
    constexpr int kMostUnnamed = 1024;
    const std::string_view name = base_name(module_.first.path);
    return paths_.root(RootClass::kGlobal, ++unnamed_ > kMostUnnamed
                                               ? fmt::format("[data of {}]", name)
                                               : fmt::format("{}+{:#x}", name, place - module_.bias));
  }

  LoadedModule& module_;
  RootMarker& marker_;
  Paths& paths_;
  const bool wants_names_;
  const DataSymbol* symbol_ = nullptr;
  PathId symbol_root_ = 0;
  std::uint64_t last_place_ = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> row_;
  std::optional<PathId> array_;
  int unnamed_ = 0;
};

class Roots {
 public:
  Roots(const RootSources& sources, RootMarker& marker, Paths& paths)
      : sources_(sources), marker_(marker), paths_(paths), left_(memory_with_roots(sources)) {}

  void offer_globals() {
    for (const bool of_program : {true, false}) {
      for (LoadedModule& module : sources_.modules.all()) {
        if (module.is_program != of_program) continue;
        Globals globals(module, marker_, paths_, sources_.wants_names);
        for (const AddressRange& data : module.data)
          scan(data, [&](std::uint64_t place, std::uint64_t word) { globals.offer(place, word); });
        globals.finish();
      }
    }
  }

  void offer_threads() {
    constexpr std::uint64_t kControlBlockBytes = 4096, kMostStorageBytes = 1 << 20;
    std::uint64_t storage_bytes = kControlBlockBytes;
    for (const LoadedModule& module : sources_.modules.all())
      storage_bytes += std::min(module.tls_bytes, kMostStorageBytes);
    std::vector<const ThreadState*> threads;
    for (const ThreadState& thread : sources_.threads) threads.push_back(&thread);
    // Where stacks share a mapping, each then ends where the one above begins.
    std::ranges::sort(threads, std::greater(), &ThreadState::sp);
    for (const ThreadState* thread : threads) {
      const std::string title = thread->name.empty() ? fmt::format("thread {}", thread->tid)
                                                     : fmt::format("thread {} ({})", thread->tid, thread->name);
      offer_stack(*thread, round_up(storage_bytes, kWordBytes), title);
    }
    // Less a little for a function's red zone, nothing below the stack pointer is in use.
    for (const ThreadState* thread : threads) drop_dead_stack(*thread);
  }

  void offer_other_memory() {
    for (const std::uint64_t word : sources_.epoll_data)
      marker_.offer(word, paths_.root(RootClass::kOther, "epoll's data"));
    for (const Mapping& mapping : sources_.memory.mappings()) {
      if (!mapping.shared) hold_all({mapping.start, mapping.end}, RootClass::kOther, title_of(mapping));
    }
  }

  // Stale stacks and shared memory seldom hold anything, and the second can be very large.
  void offer_unlikely_memory() {
    for (const AddressRange& range : stale_.ranges()) {
      left_.add(range);
      if (marker_.has_unmarked()) hold_all(range, RootClass::kOther, "[a thread's stack]");
    }
    for (const Mapping& mapping : sources_.memory.mappings()) {
      if (marker_.has_unmarked()) hold_all({mapping.start, mapping.end}, RootClass::kOther, title_of(mapping));
    }
  }

 private:
  static constexpr std::uint64_t kRedZone = 128;

  static std::string title_of(const Mapping& mapping) {
    if (mapping.path == "[stack]") return "[the first thread's stack]";
    if (is_anonymous(mapping)) return "[anonymous memory]";
    return mapping.shared ? "[shared memory]" : "[a mapped file]";
  }

  void scan(AddressRange range, auto&& take) {
    for (const AddressRange& part : left_.take(range)) {
      sources_.memory.for_each_stretch(part, [&](std::uint64_t place, Words words) {
        for (const std::uint64_t word : words) {
          if (marker_.is_wanted(place, word)) take(place, word);
          place += kWordBytes;
        }
      });
    }
  }

  void hold_all(AddressRange range, RootClass root_class, const std::string& holder) {
    std::optional<PathId> root;
    scan(range, [&](std::uint64_t place, std::uint64_t word) {
      if (!root) root = paths_.root(root_class, holder);
      marker_.hold(place, word, *root);
    });
  }

  void offer_stack(const ThreadState& thread, std::uint64_t storage_bytes, const std::string& title) {
    // Thread-local storage lies below the thread pointer on x86-64, and above it on arm64.
    const std::uint64_t pointer = round_down(thread.thread_pointer, kWordBytes);
    const std::uint64_t sp = round_down(thread.sp, kWordBytes);
    const Mapping* stack = sources_.memory.mapping_at(sp);
    const Mapping* storage = sources_.memory.mapping_at(pointer);
    const bool is_on_top = stack == storage && sp < pointer;
    const std::uint64_t low = std::max(is_on_top ? sp : 0, pointer - std::min(pointer, storage_bytes));
    const AddressRange locals =
        storage ? AddressRange{std::max(storage->start, low), std::min(storage->end, pointer + storage_bytes)}
                : AddressRange();
    const std::string holder = "stack of " + title;
    if (stack) {
      hold_all({std::max(stack->start + kRedZone, sp) - kRedZone, is_on_top ? locals.end : stack->end},
               RootClass::kThread, holder);
    }
    hold_all(locals, RootClass::kThread, "local storage of " + title);
    const PathId root = paths_.root(RootClass::kThread, holder);
    for (const std::uint64_t word : thread.held_values()) {
      marker_.offer(word, root);
      // Inside malloc and free, a thread knows a block by the address of its header.
      if (!thread.is_waiting) marker_.offer_weakly(word + 2 * kWordBytes, root);
    }
  }

  // Only where the mapping is one stack. Another may be divided among coroutines.
  void drop_dead_stack(const ThreadState& thread) {
    constexpr std::uint64_t kLargestGuard = 1 << 20;
    const Mapping* stack = sources_.memory.mapping_at(thread.sp);
    if (stack == nullptr) return;
    const Mapping* below = sources_.memory.mapping_at(stack->start - 1);
    const bool has_guard =
        below && !below->writable && is_anonymous(*below) && below->end - below->start <= kLargestGuard;
    if (!has_guard && stack->path != "[stack]") return;
    for (const AddressRange& range : left_.take({stack->start, round_down(thread.sp, kWordBytes)})) {
      if (sources_.is_moving) stale_.add(range);
    }
  }

  const RootSources& sources_;
  RootMarker& marker_;
  Paths& paths_;
  RangeSet left_;  // not yet read
  RangeSet stale_;
};

}  // namespace

void mark_from_roots(const RootSources& sources, Graph& graph, Kinds& kinds, Paths& paths,
                     std::vector<LatePointer>& late) {
  RootMarker marker(sources.memory, sources.pools, graph, kinds, paths,
                    sources.is_moving ? std::optional(std::move(late)) : std::nullopt);
  Roots roots(sources, marker, paths);
  sources.memory.forget_window();
  std::optional<PythonRoots> python;
  if (sources.python) {
    python.emplace(*sources.python, sources.memory, graph, kinds, marker, paths);
    python->mark_from_variables(sources.columns);
  }
  const auto spread = [&](RootClass root_class) {
    marker.spread(root_class);
    if (python) python->mark_further();
  };
  roots.offer_globals();
  spread(RootClass::kGlobal);
  roots.offer_threads();
  spread(RootClass::kThread);
  if (marker.has_unmarked()) roots.offer_other_memory();
  spread(RootClass::kOther);
  marker.spread_weakly();
  marker.end_checks();
  roots.offer_unlikely_memory();
  marker.spread_weakly();
  if (sources.python) mark_garbage(*sources.python, graph, paths, sources.is_moving);
  late = marker.take_late_pointers();
}

}  // namespace livebytes
