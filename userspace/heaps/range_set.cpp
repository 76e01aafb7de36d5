#include "heaps/range_set.h"

namespace livebytes {

void RangeSet::add(AddressRange range) {
  if (range.start >= range.end) return;
  auto next = starts_by_end_.lower_bound(range.start);
  for (; next != starts_by_end_.end() && next->second <= range.end; next = starts_by_end_.erase(next))
    range = {std::min(range.start, next->second), std::max(range.end, next->first)};
  starts_by_end_.emplace_hint(next, range.end, range.start);
}

void RangeSet::add(const RangeSet& other) {
  for (const auto& [end, start] : other.starts_by_end_) add({start, end});
}

std::vector<AddressRange> RangeSet::take(AddressRange range) {
  std::vector<AddressRange> taken;
  if (range.start >= range.end) return taken;
  auto next = starts_by_end_.upper_bound(range.start);
  while (next != starts_by_end_.end() && next->second < range.end) {
    const AddressRange whole{next->second, next->first};
    next = starts_by_end_.erase(next);
    taken.push_back({std::max(whole.start, range.start), std::min(whole.end, range.end)});
    if (whole.start < range.start) starts_by_end_.emplace(range.start, whole.start);
    if (whole.end > range.end) starts_by_end_.emplace(whole.end, range.end);
  }
  return taken;
}

void RangeSet::remove(const RangeSet& other) {
  for (const auto& [end, start] : other.starts_by_end_) take({start, end});
}

bool RangeSet::covers(AddressRange range) const {
  const auto found = starts_by_end_.upper_bound(range.start);
  return range.start < range.end && found != starts_by_end_.end() && found->second <= range.start &&
         range.end <= found->first;
}

std::vector<AddressRange> RangeSet::ranges() const {
  std::vector<AddressRange> all;
  all.reserve(starts_by_end_.size());
  for (const auto& [end, start] : starts_by_end_) all.push_back({start, end});
  return all;
}

}  // namespace livebytes
