#include "inference/grouper.h"

#include <algorithm>
#include <cmath>

namespace livebytes {
namespace {

GroupId id_within(std::uint64_t container, const Stack& row) {
  const std::hash<std::string_view> hash_text;
  const std::uint64_t type = row.frames->empty() ? 0 : hash_text(row.frames->front()->function);
  return GroupId{mix(mix(container, type), hash_text(label_value(row.labels, kSizeLabel)))};
}

// A structure with several ways into it is entered by another in each pass, so the middle of a path does not count.
GroupId group_of(const Stack& row) { return id_within(container_of(*row.frames), row); }

std::optional<GroupId> family_of(const Stack& row) {
  return reach_of(row) == Reach::kReachable && !row.frames->empty() ? std::optional(id_within(1, row)) : std::nullopt;
}

GroupId holding_of(const Stack& row) { return id_within(std::hash<std::string_view>()(holder_in(*row.frames)), row); }

std::shared_ptr<const Frames> frames_of_merged(const Stack& row) {
  return std::make_shared<Frames>(
      Frames{row.frames->front(), std::make_shared<Frame>(Frame{Language::kHolder, "[changing holders]"})});
}

void set_growth(BlockGroup& group, Pace::Rise rise) {
  const bool goes_on = std::abs(rise.per_second - group.per_second) < group.per_second / 3;
  if (!goes_on) group.growing_since = rise.since;
  group.per_second = rise.per_second;
}

}  // namespace

void Grouper::measure_families(std::span<const Stack> objects, Duration now) {
  for (auto& [id, family] : families_) family.bytes = 0;
  for (const Stack& row : objects) {
    if (const auto id = family_of(row)) families_[*id].bytes += row.live_bytes;
  }
  std::erase_if(families_, [](const auto& entry) { return entry.second.bytes < kLeastFollowedBytes; });
  for (auto& [id, family] : families_) family.pace.add(now, family.bytes);
}

void Grouper::measure_holdings(std::span<const Stack> objects, Duration now) {
  std::map<GroupId, std::uint64_t> sums;
  for (const Stack& row : objects) sums[holding_of(row)] += row.live_bytes;
  std::erase_if(sums, [](const auto& entry) { return entry.second < kLeastFollowedBytes; });
  std::erase_if(holdings_, [&](const auto& entry) { return !sums.contains(entry.first); });
  for (const auto& [id, bytes] : sums) holdings_[id].add(now, bytes);
}

Pace::Rise Grouper::own_rise(const BlockGroup& group, const Stack& row) const {
  const Pace::Rise rise = group.pace.rise().value_or(Pace::Rise());
  const auto holding = holdings_.find(holding_of(row));
  return holding != holdings_.end() && holding->second.belies(rise) ? Pace::Rise() : rise;
}

bool Grouper::is_merged(const Stack& row, const BlockGroups& groups) const {
  const auto id = family_of(row);
  const auto family = id ? families_.find(*id) : families_.end();
  if (family == families_.end() || family->second.unexplained_in_a_row < 2) return false;
  const auto own = groups.find(group_of(row));
  return own == groups.end() || (own->second.per_second == 0 && !own->second.pace.is_level());
}

void Grouper::share_growth(std::span<Stack> objects, BlockGroups& groups) {
  std::map<GroupId, double> explained;
  for (auto& [id, group] : groups) {
    if (families_.contains(id)) continue;
    const Stack& row = objects[group.rows.front()];
    set_growth(group, own_rise(group, row));
    // A holder that gains at every census is no stale one, even if its pace is too uneven to be told yet.
    if (const auto family = family_of(row))
      explained[*family] += group.per_second > 0 ? group.per_second : group.pace.unbroken_rate();
  }
  for (auto& [id, family] : families_) {
    const Pace::Rise rise = family.pace.rise().value_or(Pace::Rise());
    const bool is_unexplained = explained[id] < rise.per_second / 2;
    family.unexplained_in_a_row = is_unexplained ? family.unexplained_in_a_row + 1 : 0;
    if (const auto merged = groups.find(id); merged != groups.end())
      set_growth(merged->second, {is_unexplained ? rise.per_second - explained[id] : 0, rise.since});
  }
  for (const auto& [id, group] : groups) {
    // The holders of a merged group's rows are stale, and a finding would name one.
    if (families_.contains(id)) continue;
    const auto bytes_of = [&](std::size_t row) { return objects[row].live_bytes; };
    objects[std::ranges::max(group.rows, {}, bytes_of)].bytes_per_second = group.per_second;
  }
}

std::vector<GroupId> Grouper::regroup(std::span<Stack> objects, Duration now, BlockGroups& groups) {
  measure_families(objects, now);
  measure_holdings(objects, now);
  for (auto& [id, group] : groups) {
    group.rows.clear();
    group.bytes = group.count = group.lost_bytes = 0;
  }
  std::vector<GroupId> ids;
  for (const Stack& row : objects) {
    const bool merged = is_merged(row, groups);
    const GroupId id = merged ? family_of(row).value_or(GroupId()) : group_of(row);
    const auto [entry, is_new] = groups.try_emplace(id, BlockGroup{.first_seen = now});
    BlockGroup& group = entry->second;
    // A group that has just come is not one that has always been this large.
    if (is_new && last_census_) group.pace.add(*last_census_, 0);
    if (group.rows.empty()) group.frames = merged ? frames_of_merged(row) : row.frames;
    group.size = label_value(row.labels, kSizeLabel);
    group.rows.push_back(ids.size());
    group.bytes += row.live_bytes;
    group.count += row.live_count;
    if (reach_of(row) == Reach::kUnreachable) group.lost_bytes += row.live_bytes;
    ids.push_back(id);
  }
  std::erase_if(groups, [](const auto& entry) { return entry.second.count == 0; });
  for (auto& [id, group] : groups) {
    if (group.bytes < kLeastFollowedBytes) group.pace = {};
    group.pace.add(now, group.bytes);
  }
  share_growth(objects, groups);
  last_census_ = now;
  return ids;
}

}  // namespace livebytes
