#include "heaps/glibc_state.h"

#include <algorithm>
#include <set>

namespace livebytes::glibc {
namespace {

// 2.43 has no fast bins.
constexpr std::array kLayouts{Layout{96}, Layout{8}};
// A thread's heap is aligned to its largest size: 64 MiB, or four huge pages.
constexpr std::array<std::uint64_t, 4> kHeapAlignments{64 << 20, 8 << 20, 2ULL << 30, 4ULL << 30};
constexpr std::uint64_t kLeastHeapAlignment = 8 << 20;
constexpr std::size_t kMostArenas = 8192;
constexpr std::size_t kMostCopies = 16;
constexpr std::uint64_t kMostDataBytes = 256 << 20;

// The record that begins a thread's heap grew in 2.35. An arena follows that of its first heap.
bool follows_heap_record(std::uint64_t arena) {
  return arena > kLeastHeapAlignment && (arena % kLeastHeapAlignment == 32 || arena % kLeastHeapAlignment == 48);
}

std::optional<Arena> read_arena(Memory& memory, std::uint64_t address, Layout layout, std::uint64_t& next) {
  constexpr std::uint64_t kNotContiguous = 2;
  std::vector<std::uint64_t> words(layout.size() / kWordBytes);
  if (!memory.read(address, words)) return std::nullopt;
  next = words[layout.next() / kWordBytes];
  return Arena{.address = address,
               .top = words[layout.top / kWordBytes],
               .system_bytes = words[layout.system_bytes() / kWordBytes],
               .is_locked = static_cast<std::uint32_t>(words[0]) != 0,
               .is_scattered = (words[0] >> 32 & kNotContiguous) != 0};
}

// Empty unless their ring leads back to the main one.
std::vector<Arena> read_ring(Memory& memory, std::uint64_t main, Layout layout) {
  std::vector<Arena> arenas;
  std::set<std::uint64_t> seen;
  for (std::uint64_t address = main; seen.insert(address).second && seen.size() <= kMostArenas;) {
    auto arena = read_arena(memory, address, layout, address);
    if (!arena) break;
    arena->is_main = arenas.empty();
    arenas.push_back(std::move(*arena));
    if (address == main) return arenas;
    if (!follows_heap_record(address)) break;
  }
  return {};
}

// An empty bin points to itself twice, and the last bin is always empty.
std::vector<std::uint64_t> ends_of_empty_bins(Memory& memory, const Mapping& data) {
  constexpr std::size_t kMostCandidates = 1024;
  std::vector<std::uint64_t> ends;
  std::uint64_t before = 0;
  memory.for_each_stretch({data.start, std::min(data.end, data.start + kMostDataBytes)},
                          [&](std::uint64_t address, Words words) {
                            for (const std::uint64_t word : words) {
                              address += kWordBytes;
                              if (word == address - 32 && word == before && ends.size() < kMostCandidates)
                                ends.push_back(address);
                              before = word;
                            }
                          });
  return ends;
}

// In malloc_par, which lies near the main arena, the start of the main heap follows the bytes that are mapped now and
// the most that ever were. The count of a thread cache's bins follows it.
void find_parameters(Memory& memory, State& state) {
  constexpr std::uint64_t kNear = 16 << 10;
  constexpr std::uint64_t kMostCacheBins = 76;
  Arena& main = state.arenas.front();
  const Mapping* data = memory.mapping_at(main.address);
  const AddressRange near{std::max(main.address, data->start + kNear) - kNear,
                          std::min(data->end, main.address + kNear)};
  std::vector<std::uint64_t> words(near.size() / kWordBytes);
  memory.for_each_stretch(near, [&](std::uint64_t address, Words part) {
    std::ranges::copy(part, &words[(address - near.start) / kWordBytes]);
  });
  for (std::size_t index = 2; index + 1 < words.size(); ++index) {
    const std::uint64_t start = words[index];
    const std::uint64_t end = start + main.system_bytes;
    const bool fits = memory.anonymous().contains(start) && start < end && end % kPageBytes == 0 &&
                      (main.is_scattered || (start <= main.top && main.top < end + (1 << 30))) &&
                      words[index - 2] <= words[index - 1] &&
                      (words[index - 2] | words[index - 1]) % kHeaderBytes == 0 && words[index + 1] <= kMostCacheBins;
    if (!fits || state.records.contains(near.start + index * kWordBytes)) continue;
    state.mapped_bytes = words[index - 2];
    main.runs.push_back({round_up(start, kHeaderBytes), main.is_scattered ? memory.mapping_at(start)->end : end});
    return;
  }
}

// Each heap's record has its arena, the heap before it, and its size. The newest holds the top chunk.
void find_heaps(Memory& memory, Arena& arena, State& state) {
  const std::uint64_t record_bytes = arena.address % kLeastHeapAlignment;
  for (const std::uint64_t alignment : kHeapAlignments) {
    for (std::uint64_t heap = round_down(arena.top, alignment); heap != 0 && !state.records.contains(heap);) {
      const auto record = memory.read<3>(heap);
      if (!record) break;
      const auto [owner, older, size] = *record;
      const std::uint64_t first =
          heap + record_bytes == arena.address ? arena.address + state.layout.size() : heap + record_bytes;
      if (owner != arena.address || size > alignment || heap + size < first || older % alignment != 0) break;
      arena.runs.push_back({round_up(first, kHeaderBytes), round_down(heap + size, kHeaderBytes)});
      state.records.add({heap, arena.runs.back().start});
      heap = older;
    }
    if (!arena.runs.empty()) return;
  }
}

std::optional<State> state_at(Memory& memory, std::uint64_t end_of_bins) {
  for (const Layout layout : kLayouts) {
    const std::uint64_t main = end_of_bins + 16 - layout.next();
    State state{layout, memory.mapping_at(main) ? read_ring(memory, main, layout) : std::vector<Arena>()};
    if (state.arenas.empty()) continue;
    state.records.add({main, main + layout.size()});
    find_parameters(memory, state);
    for (Arena& arena : std::span(state.arenas).subspan(1)) find_heaps(memory, arena, state);
    return state;
  }
  return std::nullopt;
}

}  // namespace

std::vector<State> find_states(Memory& memory) {
  std::vector<State> states;
  for (const Mapping& data : memory.mappings()) {
    if (!data.writable || data.shared || is_anonymous(data)) continue;
    for (const std::uint64_t end : ends_of_empty_bins(memory, data)) {
      if (states.size() == kMostCopies) return states;
      if (auto state = state_at(memory, end)) states.push_back(std::move(*state));
    }
  }
  return states;
}

}  // namespace livebytes::glibc
