#include "analysis/rss_account.h"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace livebytes {

void account_for_rss(Snapshot& snapshot) {
  struct Totals {
    std::array<std::uint64_t, kViews.size()> by_view{};
    std::uint64_t copied = 0;
  };
  std::unordered_map<ProcessId, Totals> totals;
  for (const Stack& stack : snapshot.stacks) {
    Totals& total = totals[stack.process];
    (stack.copy_on_write ? total.copied : total.by_view.at(static_cast<std::size_t>(stack.view))) += stack.live_bytes;
  }
  const bool has_heap = std::find(snapshot.views.begin(), snapshot.views.end(), View::kHeap) != snapshot.views.end();

  for (Process& process : snapshot.processes) {
    const Totals& total = totals[process.id];
    const auto in = [&](View view) { return total.by_view.at(static_cast<std::size_t>(view)); };
    // Requested bytes need not all be resident, so each part takes no more than is left.
    std::uint64_t left = std::min(process.anonymous_bytes, process.rss_bytes);
    const auto take = [&](std::uint64_t bytes) {
      bytes = std::min(bytes, left);
      left -= bytes;
      return bytes;
    };
    RssAccount& account = process.account = {.files_and_shared = process.rss_bytes - left};
    const std::uint64_t touched = in(View::kResident);
    const std::uint64_t earlier = std::min(process.anonymous_bytes_at_start, left - std::min(left, touched));
    account.before_attach = take(earlier);
    account.live_heap = take(in(View::kHeap));
    account.mappings = take(std::min(in(View::kMapped), process.mapped_resident_bytes.value_or(UINT64_MAX)));
    // Pages touched while the heap was watched, that hold no live block and lie in no mapping of the program's own.
    if (has_heap && process.mode == Mode::kContinuous && process.heap_probed) {
      account.held_by_allocator = take(touched - std::min(touched, account.live_heap + account.mappings));
    }
    account.unexplained = left;
  }
}

}  // namespace livebytes
