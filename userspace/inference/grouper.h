// Sorts the rows of each census into groups that last from one to the next, and measures their growth.
#pragma once

#include "inference/block_group.h"

namespace livebytes {

// Smaller groups are many, and no verdict would name one.
inline constexpr std::uint64_t kLeastFollowedBytes = 32 << 10;

class Grouper {
 public:
  // Returns the group of each row, and gives the largest row of each that is not merged its group's growth.
  std::vector<GroupId> regroup(std::span<Stack> objects, Duration now, BlockGroups& groups);

 private:
  // The reachable blocks of one size and type. Where stale pointers lead into a structure, each census gives it to
  // other holders, and only this sum grows evenly. Its groups that are neither level nor rising are then merged.
  struct Family {
    std::uint64_t bytes = 0;
    Pace pace;
    int unexplained_in_a_row = 0;  // censuses at which its groups had under half of its growth
  };

  void measure_families(std::span<const Stack> objects, Duration now);
  void measure_holdings(std::span<const Stack> objects, Duration now);
  // `row` is any of the group's.
  [[nodiscard]] Pace::Rise own_rise(const BlockGroup& group, const Stack& row) const;
  [[nodiscard]] bool is_merged(const Stack& row, const BlockGroups& groups) const;
  void share_growth(std::span<Stack> objects, BlockGroups& groups);

  std::map<GroupId, Family> families_;  // by the id that its merged group has
  // The blocks of one size and type under one holder. Each census shares them out anew among the holder's containers,
  // such as a hash table's buckets and its head, so one container's part can rise evenly by chance.
  std::map<GroupId, Pace> holdings_;
  std::optional<Duration> last_census_;
};

}  // namespace livebytes
