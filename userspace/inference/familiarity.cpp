#include "inference/familiarity.h"

#include <algorithm>

namespace livebytes {
namespace {

constexpr std::size_t kTellingBlocks = 16;

// Empty if they are too few, or so varied that others would be new by chance.
std::set<std::uint32_t> shapes_of(const std::map<MakerId, std::vector<BlockLookup::Block>>& observed,
                                  BlockLookup& blocks) {
  std::set<std::uint32_t> shapes, repeated;
  std::size_t count = 0;
  for (const auto& [maker, made] : observed) {
    count += made.size();
    for (const BlockLookup::Block& block : made) {
      const std::uint32_t shape = blocks.shape_of(block);
      if (!shapes.insert(shape).second) repeated.insert(shape);
    }
  }
  const std::size_t seen_once = shapes.size() - repeated.size();
  if (count < kTellingBlocks || seen_once * kTellingBlocks > count) return {};
  return shapes;
}

}  // namespace

void Familiarity::add_observed(GroupId group, MakerId maker, const BlockLookup::Block& block) {
  std::vector<BlockLookup::Block>& made = observed_[group][maker];
  if (made.size() < 2 * kTellingBlocks) made.push_back(block);
}

void Familiarity::judge(BlockGroups& groups, std::span<const GroupId> group_of_row, BlockLookup& blocks) const {
  constexpr std::uint64_t kSampled = 100, kOneIn = 50;
  constexpr double kLeastShare = 0.2;
  struct Tally {
    std::set<std::uint32_t> familiar;
    double sampled = 0, unfamiliar = 0;
  };
  std::uint64_t total = 0;
  for (const auto& [id, group] : groups) total += group.bytes;
  std::map<GroupId, Tally> tallies;
  std::vector<std::uint64_t> strides(group_of_row.size());
  for (const auto& [id, observed] : observed_) {
    const BlockGroup& group = groups.at(id);
    if (group.bytes < total / kOneIn || group.count < kSampled) continue;
    std::set<std::uint32_t> familiar = shapes_of(observed, blocks);
    if (familiar.empty()) continue;
    tallies[id] = {std::move(familiar)};
    for (const std::size_t row : group.rows) strides[row] = group.count / kSampled;
  }
  for (const BlockLookup::Block& block : blocks.sample(strides)) {
    Tally& tally = tallies.at(group_of_row[block.row]);
    ++tally.sampled;
    tally.unfamiliar += tally.familiar.contains(blocks.shape_of(block)) ? 0 : 1;
  }
  for (const auto& [id, tally] : tallies) {
    const double share = tally.unfamiliar / std::max(tally.sampled, 1.0);
    // The observed blocks themselves are familiar, though the sample may have none of them.
    groups.at(id).unfamiliar_share = share < kLeastShare ? 0 : std::min(share, 1 - 1.0 / kSampled);
  }
}

}  // namespace livebytes
