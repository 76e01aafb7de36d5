#include "sources/bpf/count/mappings.h"

#include <algorithm>

namespace livebytes {
namespace {
constexpr std::size_t kRememberedReplacements = 64;
}  // namespace

void Mappings::apply(const lb_mapping_event& event) {
  const bool counts = event.site != LB_NO_SITE && (!event.moved || was_counted(event.old_start, event.entered_ns));
  if (event.old_length != 0) take_away(event.old_start, event.old_start + event.old_length, event.entered_ns);
  if (event.length == 0) return;

  const std::uint64_t end = event.start + event.length;
  if (take_away(event.start, end, UINT64_MAX)) {
    if (lately_replaced_.size() == kRememberedReplacements) lately_replaced_.pop_front();
    lately_replaced_.push_back({event.start, end, event.returned_ns});
  }
  if (!counts) return;
  ranges_[event.start] = {end, event.returned_ns, event.site};
  counters_[event.site].allocated_bytes += event.length;
  counters_[event.site].allocated_count += LB_COUNT_ONE;
}

bool Mappings::was_counted(std::uint64_t address, std::uint64_t at_ns) const {
  const auto after = ranges_.upper_bound(address);
  if (after != ranges_.begin() && address < std::prev(after)->second.end && std::prev(after)->second.born_ns <= at_ns) {
    return true;
  }
  return std::any_of(lately_replaced_.begin(), lately_replaced_.end(), [&](const Replaced& replaced) {
    return replaced.when_ns > at_ns && address >= replaced.start && address < replaced.end;
  });
}

bool Mappings::take_away(std::uint64_t start, std::uint64_t end, std::uint64_t before_ns) {
  bool took = false;
  auto next = ranges_.upper_bound(start);
  if (next != ranges_.begin()) --next;
  while (next != ranges_.end() && next->first < end) {
    const auto [first, range] = *next++;
    if (range.end <= start || range.born_ns > before_ns) continue;
    took = true;
    ranges_.erase(first);
    const bool keeps_head = first < start;
    const bool keeps_tail = range.end > end;
    if (keeps_head) ranges_[first] = {start, range.born_ns, range.site};
    if (keeps_tail) ranges_[end] = range;
    lb_site_counters& counters = counters_[range.site];
    counters.freed_bytes += std::min(range.end, end) - std::max(first, start);
    if (keeps_head && keeps_tail) counters.allocated_count += LB_COUNT_ONE;
    if (!keeps_head && !keeps_tail) counters.freed_count += LB_COUNT_ONE;
  }
  return took;
}

lb_site_counters Mappings::counters(std::uint32_t site) const {
  const auto found = counters_.find(site);
  return found == counters_.end() ? lb_site_counters{} : found->second;
}

}  // namespace livebytes
