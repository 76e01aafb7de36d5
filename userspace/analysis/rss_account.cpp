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

}  // namespace

std::uint64_t most_memory_spent_on(const Stack& row) {
  // Size classes are at most a quarter apart, and a small block has a header and a least size.
  constexpr std::uint64_t kBlockOverhead = 32;
  const std::uint64_t bytes = std::max(row.allocated_bytes, row.live_bytes);
  return bytes + bytes / 4 + row.allocated_count * kBlockOverhead;
}

void account_for_rss(Snapshot& snapshot) {
  std::unordered_map<Owner, std::map<View, std::uint64_t>> totals;
  std::unordered_map<Owner, std::uint64_t> most_for_heap;
  std::unordered_map<Owner, std::uint64_t> in_arenas;
  for (const Stack& stack : snapshot.stacks) {
    if (stack.view == View::kResident && stack.frames->size() == 1 && stack.frames->front()->function == kArenaFrame)
      in_arenas[stack.owner] += stack.live_bytes;
    if (stack.view == View::kHeap) most_for_heap[stack.owner] += most_memory_spent_on(stack);
    if (!is_copy_on_write(stack)) totals[stack.owner][stack.view] += stack.live_bytes;
  }

  for (Process& process : snapshot.processes) {
    const auto in = [&](View view) { return totals[process.id][view]; };
    // Requested bytes need not all be resident, so each part takes no more than is left.
    std::uint64_t left = std::min(process.anonymous_bytes, process.rss_bytes);
    const auto take = [&](std::uint64_t bytes) {
      bytes = std::min(bytes, left);
      left -= bytes;
      return bytes;
    };
    RssAccount& account = process.account = {};
    account[AccountPart::kFilesAndShared] = process.rss_bytes - left;
    if (process.managed) {
      account[AccountPart::kManagedHeap] = take(process.managed->levels.resident_bytes);
      account[AccountPart::kMetaspace] = take(metaspace_of(*process.managed));
    }
    const std::uint64_t touched = in(View::kResident);
    if (const auto& allocator = process.allocator) {
      const std::uint64_t resident = allocator->all_resident_bytes();
      account[AccountPart::kLiveHeap] = take(resident - std::min(resident, allocator->all_free_bytes()));
      account[AccountPart::kHeldByAllocator] = take(allocator->all_free_bytes());
      // Python maps its pools itself.
      const std::uint64_t mapped = process.mapped_resident_bytes.value_or(in(View::kMapped));
      account[AccountPart::kMappings] = take(mapped - std::min(mapped, resident - allocator->resident_bytes));
      const std::uint64_t in_heap = std::min(process.anonymous_bytes_at_start, resident);
      account[AccountPart::kBeforeAttach] = take(process.anonymous_bytes_at_start - in_heap);
      account[AccountPart::kUnexplained] = left;
      continue;
    }
    const std::uint64_t earlier = std::min(process.anonymous_bytes_at_start, left - std::min(left, touched));
    account[AccountPart::kBeforeAttach] = take(earlier);
    account[AccountPart::kLiveHeap] = take(in(View::kHeap));
    account[AccountPart::kMappings] =
        take(std::min(in(View::kMapped), process.mapped_resident_bytes.value_or(UINT64_MAX)));
    // Pages that hold no live block, and lie in no global and no mapping of the program's own.
    if (sees_all_blocks_and_mappings(snapshot, process)) {
      const std::uint64_t in_use =
          std::max(account[AccountPart::kMappings], in_arenas[process.id]) + process.static_bytes.value_or(0);
      // What the heap's blocks never had cannot be left over from them.
      const std::uint64_t pages = std::min(touched - std::min(touched, in_use), most_for_heap[process.id]);
      account[AccountPart::kHeldByAllocator] = take(pages - std::min(pages, account[AccountPart::kLiveHeap]));
    }
    account[AccountPart::kUnexplained] = left;
  }
}

}  // namespace livebytes
