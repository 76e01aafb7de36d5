#include "inference/aim.h"

#include "abi/pools.h"
#include "inference/grouper.h"

namespace livebytes {
namespace {

// Of the requests that can have got its blocks.
std::uint64_t size_classes_of(const BlockGroup& group) {
  const double each = group.block_size();
  const bool is_exact = group.size.find('-') == std::string::npos;
  const std::uint32_t first =
      lb_size_class(static_cast<std::uint64_t>(std::max(each * (is_exact ? 0.8 : 0.4) - 16, 0.0)));
  const std::uint32_t last = lb_size_class(static_cast<std::uint64_t>(is_exact ? each : 2 * each));
  return ((2ULL << last) - 1) & ~((1ULL << first) - 1);
}

bool is_pooled(const BlockGroup& group) { return group.trait.nature != Nature::kNative; }

void seek(const BlockGroup& group, const BlockGroups& groups, Aim& aim) {
  if (!is_pooled(group)) aim.sizes |= size_classes_of(group);
  const BlockGroup* objects = group.trait.nature == Nature::kPythonData ? owner_of(group, groups) : &group;
  if (objects && is_pooled(*objects))
    aim.objects |= objects->trait.type_tag == 0
                       ? UINT64_MAX
                       : 1ULL << lb_object_class(objects->trait.type_tag, objects->bytes / objects->count);
}

}  // namespace

Aim find_aim(const BlockGroups& groups, Duration now) {
  constexpr double kAmpleBlocks = 16;
  // A group that nothing feeds any more will never be labelled.
  constexpr Duration kLongestSearch = std::chrono::minutes(5);
  std::uint64_t total = 0;
  double growth = 0, gain = 0, pooled_gain = 0;
  bool has_pools = false, is_first = true;
  const auto gain_of = [](const BlockGroup& group) {
    return holder_in(*group.frames).empty() && group.per_second == 0 ? 0 : std::max(group.pace.last_gain(), 0.0);
  };
  for (const auto& [id, group] : groups) {
    total += group.bytes;
    growth += group.per_second;
    gain += gain_of(group);
    pooled_gain += is_pooled(group) ? gain_of(group) : 0;
    has_pools |= is_pooled(group);
    is_first &= group.first_seen == now;
  }
  // A budget pays for very few of Python's births, so it is saved for the objects that gain, if any do.
  const bool pools_gain = pooled_gain >= kLeastFollowedBytes && pooled_gain > gain / 2;
  Aim aim;
  for (const auto& [id, group] : groups) {
    const bool grows = group.per_second > growth / 20;
    const bool lacks_labels =
        group.bytes >= std::max(total / 100, kLeastFollowedBytes) && group.votes.total(&Vote::blocks) < kAmpleBlocks &&
        now - group.first_seen < kLongestSearch && (!is_pooled(group) || !holder_in(*group.frames).empty());
    aim.is_growing |= grows;
    const bool is_sought = !pools_gain        ? grows || (lacks_labels && !(has_pools && is_first))
                           : is_pooled(group) ? grows || gain_of(group) > gain / 50
                                              : group.per_second > growth / 5;
    if (is_sought) seek(group, groups, aim);
  }
  return aim;
}

}  // namespace livebytes
