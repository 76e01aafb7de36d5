#include "analysis/unprobed_growth.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "analysis/rss_account.h"
#include "base/text.h"
#include "model/language.h"
#include "verdicts/stack_signs.h"

namespace livebytes {
namespace {

constexpr std::int64_t kLeastUnprobedBytes = 8 << 20;
// So many are no buffers, even if they came all at once.
constexpr std::uint64_t kManyMappings = 16;
constexpr const char* kNoFile = "code that lies in no file";

using Rows = std::vector<const Stack*>;

// CPython's arenas and the frames that stand for them are known, and the python view shows what is in them.
bool is_interpreters(const Frame& frame) { return is_in_interpreter(frame) || frame.function == kArenaFrame; }

std::string place_of_code(const Frame& frame) { return frame.module ? frame.module->path : kNoFile; }

// The frame that asked the kernel for a row of the mapped view. Null if the system's libraries did, for themselves.
const FrameRef* mapping_frame(const Stack& stack) {
  for (const FrameRef& frame : *stack.frames) {
    if (!is_in_system_library(*frame)) return starts_a_thread(*stack.frames) ? nullptr : &frame;
    if (!contains_any(lowercase(frame->function), {"mmap", "mremap", "brk", "syscall"})) break;
  }
  return nullptr;
}

// The mapped view says all that is needed of code that has a name, unless the name shows that it serves others.
bool may_be_an_allocator(std::span<const FrameRef> from_mapper) {
  constexpr std::size_t kDeepest = 4;
  const Frame& mapper = *from_mapper.front();
  return mapper.function.empty() ||
         std::ranges::any_of(from_mapper.first(std::min(from_mapper.size(), kDeepest)), [&](const FrameRef& frame) {
           return !is_managed(*frame) && place_of_code(*frame) == place_of_code(mapper) &&
                  is_named_like_an_allocator(*frame);
         });
}

std::int64_t live_bytes_of(const Rows& rows) {
  std::int64_t bytes = 0;
  for (const Stack* row : rows) bytes += static_cast<std::int64_t>(row->live_bytes);
  return bytes;
}

// What a figure has gained, but for its two largest steps to a new high. An allocator asks the kernel for more again
// and again, while a program's own buffer is mapped once, however slowly it fills.
std::int64_t steady_gain_of(const std::vector<std::int64_t>& levels) {
  if (levels.empty()) return 0;
  std::vector<std::int64_t> steps{0, 0};
  std::int64_t highest = levels.front();
  for (const std::int64_t level : levels) {
    if (level > highest) steps.push_back(level - std::exchange(highest, level));
  }
  std::ranges::sort(steps, std::greater());
  return levels.back() - levels.front() - steps[0] - steps[1];
}

// The place that holds most, and its rows.
const auto& largest_of(const std::map<std::string, Rows>& by_place) {
  return *std::ranges::max_element(by_place, {}, [](const auto& entry) { return live_bytes_of(entry.second); });
}

class Examiner {
 public:
  Examiner(const History& history, const Process& process, std::map<View, Rows>& rows)
      : history_(history),
        process_(process),
        rows_(rows),
        // The user has described the allocator, whose own rounding may well double its blocks.
        described_bytes_(2 * live_bytes_of(rows[View::kPool])),
        least_bytes_(std::max(kLeastUnprobedBytes, live_bytes_of(rows[View::kHeap]) / 4)) {}

  std::optional<Warning> find_warning() {
    if (const auto place = find_mapping_allocator()) {
      return Warning{
          "memory grows inside " + *place +
              ", which seems to hold an allocator that has no probes, so its blocks are not in the heap view",
          *place == kNoFile
              ? "unpack the program if it is packed, or read the resident view"
              : "install its debug symbols, describe its functions with --allocator, or read the resident view"};
    }
    return find_growth_beyond_the_heap();
  }

 private:
  // The mapped view leaves out what a probed allocator maps, so an allocator that shows there has no probes.
  std::optional<std::string> find_mapping_allocator() {
    std::map<std::string, Rows> by_place;
    std::int64_t arena_bytes = 0;
    for (const Stack* row : rows_[View::kMapped]) {
      const FrameRef* mapper = mapping_frame(*row);
      if (mapper == nullptr) continue;
      if (is_interpreters(**mapper)) {
        arena_bytes += static_cast<std::int64_t>(row->live_bytes);
      } else if (may_be_an_allocator({mapper, &row->frames->back() + 1})) {
        by_place[place_of_code(**mapper)].push_back(row);
      }
    }
    std::erase_if(by_place, [this](const auto& entry) { return !keeps_mapping(entry.second); });
    if (by_place.empty()) return std::nullopt;
    const auto& [place, rows] = largest_of(by_place);
    const std::int64_t used = std::min(live_bytes_of(rows), resident_in_mappings() - arena_bytes) - described_bytes_;
    return used >= least_bytes_ ? std::optional(place) : std::nullopt;
  }

  [[nodiscard]] std::int64_t resident_in_mappings() {
    // The measure of a process that has ended is an interval old.
    const std::int64_t measured = static_cast<std::int64_t>(process_.mapped_resident_bytes.value_or(0));
    if (process_.mapped_resident_bytes && !process_.exit) return measured;
    const auto gained = static_cast<std::int64_t>(process_.anonymous_bytes - process_.anonymous_bytes_at_start);
    return std::max(measured, gained - live_bytes_of(rows_[View::kHeap]));
  }

  [[nodiscard]] bool keeps_mapping(const Rows& rows) const {
    std::uint64_t mappings = 0;
    std::map<std::uint32_t, std::int64_t> change_at;
    for (const Stack* row : rows) {
      mappings += row->live_count;
      const auto series = history_.series().find(row->id);
      if (series == history_.series().end()) continue;
      std::uint64_t before = 0;
      for (const auto& [point, bytes] : series->second.changes)
        change_at[point] += static_cast<std::int64_t>(bytes - std::exchange(before, bytes));
    }
    std::vector<std::int64_t> levels{0};
    for (const auto& [point, change] : change_at) levels.push_back(levels.back() + change);
    return mappings >= kManyMappings || steady_gain_of(levels) > 0;
  }

  // With no mapping to show, the evidence is that both address space and pages grow by more than the heap can account
  // for. Pages alone would also grow with an old block that is touched late.
  std::optional<Warning> find_growth_beyond_the_heap() {
    std::map<std::string, Rows> by_toucher;
    std::int64_t in_interpreter = 0;
    std::int64_t elsewhere = 0;
    for (const Stack* row : rows_[View::kResident]) {
      const Frame* toucher = caller_of_system_libraries(*row->frames);
      if (is_copy_on_write(*row) || toucher == nullptr) continue;
      (is_interpreters(*toucher) ? in_interpreter : elsewhere) += static_cast<std::int64_t>(row->live_bytes);
      if (!is_interpreters(*toucher)) by_toucher[place_of_code(*toucher)].push_back(row);
    }
    std::int64_t explained =
        described_bytes_ + live_bytes_of(rows_[View::kPinned]) + live_bytes_of(rows_[View::kMapped]);
    for (const Stack* row : rows_[View::kHeap]) explained += static_cast<std::int64_t>(most_memory_spent_on(*row));
    if (elsewhere - explained < least_bytes_) return std::nullopt;

    const std::vector<std::int64_t> anonymous = levels_of(&History::OwnerSample::anonymous_bytes);
    const std::int64_t newly_writable = steady_gain_of(levels_of(&History::OwnerSample::writable_bytes));
    if (newly_writable <= 0) return std::nullopt;
    std::int64_t stacks = 0;
    // glibc allocates one block for each thread, which lives as long as its stack.
    for (const Stack* row : rows_[View::kHeap]) {
      if (starts_a_thread(*row->frames)) stacks += static_cast<std::int64_t>(row->live_count) * kThreadStackBytes;
    }
    const std::int64_t gained = std::min(anonymous.back() - anonymous.front(), newly_writable - stacks);
    if (gained - in_interpreter - explained < least_bytes_) return std::nullopt;

    const auto& [place, rows] = largest_of(by_toucher);
    const bool touches_most = 2 * live_bytes_of(rows) > elsewhere;
    return Warning{
        "memory grows outside every allocator that has probes, so it is not in the heap view" +
            (touches_most ? "; most new pages are first touched by " + place + ", which may only be using them" : ""),
        process_.views.contains(View::kMapped)
            ? "describe its allocator with --allocator, or read the resident view"
            : "read the resident view, or run livebytes trace, whose mapped view shows who maps it"};
  }

  // At each point since the heap began to be seen.
  [[nodiscard]] std::vector<std::int64_t> levels_of(std::uint64_t History::OwnerSample::*figure) const {
    const Owner owner = process_.id;
    std::vector<std::int64_t> levels;
    for (const History::Point& point : history_.points()) {
      const History::OwnerSample* sample = point.find(owner);
      // A process has no figures until it is first measured.
      if (point.time >= process_.seen_since && sample != nullptr && sample->total_bytes != 0) {
        levels.push_back(static_cast<std::int64_t>((*sample).*figure));
      }
    }
    return levels;
  }

  const History& history_;
  const Process& process_;
  std::map<View, Rows>& rows_;
  std::int64_t described_bytes_;
  std::int64_t least_bytes_;
};

}  // namespace

void warn_of_unprobed_growth(const History& history, Snapshot& snapshot) {
  std::unordered_map<Owner, std::map<View, Rows>> rows;
  for (const Process& process : snapshot.processes) {
    // Any other already has a warning, or makes no claim that its heap is whole.
    if (process.heap_probed && !process.managed && process.mode == Mode::kContinuous &&
        process.anonymous_bytes >= static_cast<std::uint64_t>(kLeastUnprobedBytes)) {
      rows[process.id];
    }
  }
  for (const Stack& stack : snapshot.stacks) {
    if (const auto found = rows.find(stack.owner); found != rows.end()) found->second[stack.view].push_back(&stack);
  }
  for (Process& process : snapshot.processes) {
    const auto found = rows.find(process.id);
    if (found == rows.end()) continue;
    if (auto warning = Examiner(history, process, found->second).find_warning()) {
      process.warnings.push_back(std::move(*warning));
      process.heap_probed = false;
    }
  }
}

}  // namespace livebytes
