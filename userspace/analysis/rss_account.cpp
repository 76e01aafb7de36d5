#include "analysis/rss_account.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace livebytes {
namespace {

// Memory can be called free only if every block and mapping that might hold it has been seen.
bool sees_all_blocks_and_mappings(const Snapshot& snapshot, const Process& process) {
  const auto has = [&](View view) { return std::ranges::count(snapshot.views, view) != 0; };
  return !process.managed && has(View::kHeap) && has(View::kMapped) && has_whole_tables(process) &&
         process.mode == Mode::kContinuous && process.heap_probed && snapshot.sample_bytes == 0 &&
         snapshot.lost.blocks == 0 && snapshot.lost.events == 0;
}

// Of one process's rows.
struct RowSums {
  std::uint64_t heap = 0, mapped = 0, touched = 0;
  std::uint64_t most_for_heap = 0;
  std::uint64_t in_arenas = 0;

  void add(const Stack& row) {
    if (row.view == View::kResident && row.frames->size() == 1 && row.frames->front()->function == kArenaFrame)
      in_arenas += row.live_bytes;
    if (row.view == View::kHeap) most_for_heap += most_memory_spent_on(row);
    if (is_copy_on_write(row)) return;
    if (row.view == View::kHeap) heap += row.live_bytes;
    if (row.view == View::kMapped) mapped += row.live_bytes;
    if (row.view == View::kResident) touched += row.live_bytes;
  }
};

// Requested bytes need not all be resident, so each part takes no more than is left.
class AnonymousBytes {
 public:
  explicit AnonymousBytes(std::uint64_t bytes) : bytes_(bytes) {}

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  std::uint64_t take(std::uint64_t wanted) {
    const std::uint64_t taken = std::min(wanted, bytes_);
    bytes_ -= taken;
    return taken;
  }

 private:
  std::uint64_t bytes_;
};

void divide_by_census(const AllocatorAccount& allocator, const RowSums& sums, AnonymousBytes& left, Process& process) {
  RssAccount& account = process.account;
  const std::uint64_t resident = allocator.all_resident_bytes();
  account[AccountPart::kLiveHeap] = left.take(resident - std::min(resident, allocator.all_free_bytes()));
  account[AccountPart::kHeldByAllocator] = left.take(allocator.all_free_bytes());
  // Python maps its pools itself.
  const std::uint64_t mapped = process.mapped_resident_bytes.value_or(sums.mapped);
  account[AccountPart::kMappings] = left.take(mapped - std::min(mapped, resident - allocator.resident_bytes));
  const std::uint64_t in_heap = std::min(process.anonymous_bytes_at_start, resident);
  account[AccountPart::kBeforeAttach] = left.take(process.anonymous_bytes_at_start - in_heap);
}

void divide_by_tables(const RowSums& sums, bool are_whole, AnonymousBytes& left, Process& process) {
  RssAccount& account = process.account;
  const std::uint64_t untouched = left.bytes() - std::min(left.bytes(), sums.touched);
  account[AccountPart::kBeforeAttach] = left.take(std::min(process.anonymous_bytes_at_start, untouched));
  account[AccountPart::kLiveHeap] = left.take(sums.heap);
  account[AccountPart::kMappings] =
      left.take(std::min(sums.mapped, process.mapped_resident_bytes.value_or(UINT64_MAX)));
  if (!are_whole) return;
  // Pages that hold no live block, and lie in no global and no mapping of the program's own.
  const std::uint64_t in_use =
      std::max(account[AccountPart::kMappings], sums.in_arenas) + process.static_bytes.value_or(0);
  // What the heap's blocks never had cannot be left over from them.
  const std::uint64_t pages = std::min(sums.touched - std::min(sums.touched, in_use), sums.most_for_heap);
  account[AccountPart::kHeldByAllocator] = left.take(pages - std::min(pages, account[AccountPart::kLiveHeap]));
}

}  // namespace

std::uint64_t most_memory_spent_on(const Stack& row) {
  // Size classes are at most a quarter apart, and a small block has a header and a least size.
  constexpr std::uint64_t kBlockOverhead = 32;
  const std::uint64_t bytes = std::max(row.allocated_bytes, row.live_bytes);
  return bytes + bytes / 4 + row.allocated_count * kBlockOverhead;
}

void account_for_rss(Snapshot& snapshot) {
  std::unordered_map<Owner, RowSums> sums;
  for (const Stack& stack : snapshot.stacks) sums[stack.owner].add(stack);
  for (Process& process : snapshot.processes) {
    AnonymousBytes left(std::min(process.anonymous_bytes, process.rss_bytes));
    RssAccount& account = process.account = {};
    account[AccountPart::kFilesAndShared] = process.rss_bytes - left.bytes();
    if (process.managed) {
      account[AccountPart::kManagedHeap] = left.take(process.managed->levels.resident_bytes);
      account[AccountPart::kMetaspace] = left.take(metaspace_of(*process.managed));
    }
    if (process.allocator) {
      divide_by_census(*process.allocator, sums[process.id], left, process);
    } else {
      divide_by_tables(sums[process.id], sees_all_blocks_and_mappings(snapshot, process), left, process);
    }
    account[AccountPart::kUnexplained] = left.bytes();
  }
}

}  // namespace livebytes
