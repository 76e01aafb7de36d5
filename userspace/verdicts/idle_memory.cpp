#include "verdicts/idle_memory.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "verdicts/causes.h"
#include "verdicts/lines.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kLeastIdleBytes = 16 << 20;

// An allocator rightly keeps what a program is about to use again. So the heap must have had too few requests to have
// used that memory, for twice as long as it ever went without them before.
// A census must also be of that time.
bool has_stayed_unused(const Course& course, std::uint64_t held, std::optional<Duration> measured_at) {
  std::size_t last_use = 0;
  double longest_wait = 0;
  bool was_used = false;
  for (std::size_t index = 1; index < course.size(); ++index) {
    if (course.at(index).heap_allocated_bytes < course.at(last_use).heap_allocated_bytes + held / 2) continue;
    if (std::exchange(was_used, true))
      longest_wait = std::max(longest_wait, course.seconds_at(index) - course.seconds_at(last_use));
    last_use = index;
  }
  return course.size() - last_use > kFewestSamples &&
         (!was_used || !measured_at || to_seconds(*measured_at) > course.seconds_at(last_use)) &&
         course.seconds_since(last_use) > 2 * longest_wait;
}

bool has_stayed_free(const Subject& subject, const RssAccount& account) {
  std::vector<const History::Series*> heap;
  std::ranges::copy_if(subject.series, std::back_inserter(heap),
                       [](const auto* row) { return row->stack.view == View::kHeap; });
  const std::vector<Sample> samples = subject.course.sum(heap);
  const double ceiling = samples.back().bytes + static_cast<double>(account[AccountPart::kHeldByAllocator]) / 4;
  return std::ranges::all_of(Samples(samples).last(kFewestSamples),
                             [&](const Sample& sample) { return sample.bytes <= ceiling; });
}

// Of the resident pages, the cause that a fair share show.
const Cause* cause_of_retention(const Subject& subject, std::uint64_t held) {
  std::map<const Cause*, std::uint64_t> bytes;
  for (const Stack* row : subject.rows) {
    const Cause* cause = row->view == View::kResident ? find_cause(Symptom::kRetention, *row->frames) : nullptr;
    if (cause && (bytes[cause] += row->live_bytes) >= held / 4) return cause;
  }
  return nullptr;
}

bool has_lain_idle(const Subject& subject, std::uint64_t held) {
  const Process& process = *subject.process;
  const std::optional<AllocatorAccount>& allocator = process.allocator;
  if (allocator && allocator->stayed_free) return true;
  // Only the probes can tell that nothing has used it.
  return (!allocator || (process.heap_probed && process.mode == Mode::kContinuous)) &&
         has_stayed_unused(subject.course, held, allocator ? std::optional(allocator->measured_at) : std::nullopt) &&
         has_stayed_free(subject, process.account);
}

std::string advice_for(const AllocatorAccount& allocator) {
  const bool is_glibc = allocator.name == "glibc";
  if (allocator.stayed_free && allocator.pool_free_bytes > allocator.free_bytes) {
    return fmt::format("{} is in Python's pools, of which it gives back only an arena that has no object left",
                       format_bytes(allocator.pool_free_bytes));
  }
  if (allocator.fragmented_bytes > allocator.free_bytes / 2) {
    return fmt::format("Fragmentation keeps it: {} shares pages with live blocks, so no trimming gives it back",
                       format_bytes(allocator.fragmented_bytes));
  }
  return fmt::format("{} is whole pages, which {} would give back",
                     format_bytes(allocator.free_bytes - allocator.fragmented_bytes),
                     is_glibc ? "malloc_trim" : "purging, or jemalloc's background_thread,");
}

}  // namespace

std::optional<Finding> judge_retention(const Subject& subject) {
  const RssAccount& account = subject.process->account;
  const std::optional<AllocatorAccount>& allocator = subject.process->allocator;
  // No probe tells whether the free room in Python's pools is being used.
  const std::uint64_t unwatched = allocator && !allocator->stayed_free ? allocator->pool_free_bytes : 0;
  const std::uint64_t held =
      account[AccountPart::kHeldByAllocator] - std::min(account[AccountPart::kHeldByAllocator], unwatched);
  // The JVM's compilers leave tens of MiB free, which they use again.
  constexpr std::uint64_t kLeastInJvm = 64 << 20;
  const std::optional<ManagedHeap>& managed = subject.process->managed;
  if (managed && managed->runtime == Runtime::kJvm && held < kLeastInJvm) return std::nullopt;
  const std::uint64_t in_use = account[AccountPart::kLiveHeap] + account[AccountPart::kManagedHeap];
  if (!keeps_much_free(held, in_use) || !has_lain_idle(subject, held)) return std::nullopt;
  Finding finding{
      .kind = FindingKind::kRetention,
      .owner = subject.owner,
      .message = fmt::format(
          "the allocator holds {}{} that the program has freed, beside {} that is live; no stack is to blame",
          allocator ? "" : "about ", format_bytes(held), format_bytes(account[AccountPart::kLiveHeap])),
      .basis = allocator ? Basis::kMeasured : Basis::kInferred,
      .part = std::string(info_of(ChargePart::kAnonymous).name),
      .bytes = held};
  tell_cause(cause_of_retention(subject, held), finding);
  if (finding.cause.empty()) {
    finding.message += ". " + (allocator ? advice_for(*allocator)
                                         : "Fragmentation keeps it: try malloc_trim, or the allocator's own purging");
  }
  return finding;
}

std::optional<Finding> judge_copy_on_write(const Subject& subject) {
  struct Copier {
    std::uint64_t bytes = 0;
    const Stack* largest = nullptr;
    const Cause* cause = nullptr;
  };
  std::uint64_t total = 0;
  std::map<std::string, Copier> copiers;
  for (const Stack* row : subject.rows) {
    if (!is_copy_on_write(*row) || subject.hides(*row)) continue;
    total += row->live_bytes;
    // The line that happened to set the collector off has no part in what it touches.
    const Cause* cause = find_cause(Symptom::kCopiedPages, *row->frames);
    Copier& copier = copiers[cause ? "the garbage collector" : line_name(*row, subject.names)];
    copier.bytes += row->live_bytes;
    copier.cause = cause;
    if (!copier.largest || row->live_bytes > copier.largest->live_bytes) copier.largest = row;
  }
  if (total < kLeastIdleBytes) return std::nullopt;
  const auto& [name, most] =
      *std::ranges::max_element(copiers, {}, [](const auto& entry) { return entry.second.bytes; });
  Finding finding{.kind = FindingKind::kCopyOnWrite,
                  .owner = subject.owner,
                  .message = fmt::format("about {} shared since a fork has been copied, {} of it by {}",
                                         format_bytes(total), format_bytes(most.bytes), name),
                  .basis = Basis::kMeasured,
                  .part = std::string(info_of(ChargePart::kAnonymous).name),
                  .share = static_cast<double>(most.bytes) / static_cast<double>(total),
                  .view = View::kResident,
                  .bytes = total};
  Frames frames = *most.largest->frames;
  if (most.cause) {
    frames.erase(std::ranges::find_if(frames, [](const FrameRef& frame) { return is_managed(*frame); }), frames.end());
    tell_cause(most.cause, finding);
  } else if (const Frame* user = user_frame(frames); user && user->language == Language::kPython) {
    finding.message += "; Python writes to every object that it reads, so keep shared data in arrays";
  }
  finding.stacks["at"] = {std::move(frames)};
  return finding;
}

}  // namespace livebytes
