// Evidence for blocks that change or all look alike, so that no fingerprint can tell them. Only their addresses are
// left, which may have been used again by any stack. So a maker counts only where nearly all its addresses end up.
#pragma once

#include "inference/block_group.h"
#include "model/names.h"

namespace livebytes {

class AddressVotes {
 public:
  // For each observation, at the first census after it. `group` is null if no such block is at its address.
  void add(const Observation& observation, GroupId id, const BlockGroup* group, bool is_lost);
  // Lets old evidence count for less.
  void fade(double kept);

  // Of the makers that have so many blocks in a group's container.
  [[nodiscard]] std::map<GroupId, Votes> votes(double fewest_blocks) const;

 private:
  struct Place {
    std::uint64_t container = 0;  // one stack can feed several of its groups, by making many sizes
    Vote vote;
  };
  struct Fates {
    double weight = 0;
    std::map<GroupId, Place> places;
  };

  std::map<MakerId, Fates> makers_;
};

// Whether the same line is to blame in every maker.
bool has_one_line(const Votes& votes, FrameNames& names);

}  // namespace livebytes
