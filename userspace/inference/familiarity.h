// Tells whether a group has a sort of block that was never seen being made, such as the entries of an old table beside
// those of one that grows. A block's sort is known by what its first words point to.
#pragma once

#include "census/block_lookup.h"
#include "inference/block_group.h"

namespace livebytes {

class Familiarity {
 public:
  void add_observed(GroupId group, MakerId maker, const BlockLookup::Block& block);
  // Sets `unfamiliar_share` in the large groups that have had enough.
  void judge(BlockGroups& groups, std::span<const GroupId> group_of_row, BlockLookup& blocks) const;

 private:
  std::map<GroupId, std::map<MakerId, std::vector<BlockLookup::Block>>> observed_;
};

}  // namespace livebytes
