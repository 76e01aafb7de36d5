#include "verdicts/collections.h"

#include <algorithm>
#include <set>

namespace livebytes {
namespace {

Course unless_overdue(Course picked, const Course& all) {
  constexpr double kMostGaps = 3;
  const std::size_t count = picked.size();
  double longest_gap = 0;
  for (std::size_t index = count - std::min(count, kFewestSamples) + 1; index < count; ++index)
    longest_gap = std::max(longest_gap, picked.seconds_at(index) - picked.seconds_at(index - 1));
  const bool is_current =
      count > 1 && all.seconds_at(all.size() - 1) - picked.seconds_at(count - 1) <= kMostGaps * longest_gap;
  return is_current ? std::move(picked) : all.first(0);
}

}  // namespace

Course at_collections(const Course& course) {
  return unless_overdue(course.where([&](std::size_t index) {
    return index != 0 && levels_at(course, index).collections != levels_at(course, index - 1).collections;
  }),
                        course);
}

Course at_full_collections(const Course& course) {
  // G1 only marks in its cycle, and frees in up to eight of the young collections that follow.
  constexpr std::uint32_t kCollectionsToFree = 10;
  std::set<std::size_t> troughs;
  for (std::size_t start = 0, end = 0; start < course.size(); start = end) {
    const ManagedLevels& first = levels_at(course, start);
    std::size_t lowest = start;
    for (; end < course.size() && levels_at(course, end).full_collections == first.full_collections; ++end) {
      if (levels_at(course, end).retained_bytes < levels_at(course, lowest).retained_bytes) lowest = end;
    }
    if (start == 0) continue;
    const bool has_fallen = levels_at(course, lowest).retained_bytes < levels_at(course, start - 1).retained_bytes;
    if (has_fallen || levels_at(course, end - 1).collections - first.collections >= kCollectionsToFree)
      troughs.insert(lowest);
  }
  return unless_overdue(course.where([&](std::size_t index) { return troughs.contains(index); }), course);
}

}  // namespace livebytes
