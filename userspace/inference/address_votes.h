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

  // Only for groups on whose line the makers agree.
  [[nodiscard]] std::map<GroupId, Votes> votes(FrameNames& names) const;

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

// Whether one line has nearly all the weight.
bool has_one_line(const Votes& votes, FrameNames& names);

}  // namespace livebytes
