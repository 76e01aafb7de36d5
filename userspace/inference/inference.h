// Joins one process's censuses to what its probes have seen. docs/inferred.md has the method.
#pragma once

#include "inference/address_votes.h"
#include "inference/aim.h"
#include "inference/grouper.h"
#include "inference/survivors.h"

namespace livebytes {

class Inference {
 public:
  void add(WindowBirths window) { observations_.add(std::move(window)); }

  // Returns the rows of the inferred view, and gives each of `objects` its growth. `live` may be empty.
  std::vector<Stack> examine(std::span<Stack> objects, BlockLookup& blocks, const BirthLister& live,
                             std::uint64_t anonymous_bytes);

  [[nodiscard]] Aim aim() const { return aim_; }

 private:
  // A block of a growing group, by which its turnover is measured.
  struct Canary {
    BlockLookup::Block block;
    GroupId group{};
    lb_fingerprint fingerprint{};
  };
  using VotesByGroup = std::map<GroupId, Votes>;

  void let_evidence_fade();
  VotesByGroup review(std::span<const Stack> objects, BlockLookup& blocks, const BirthLister& live);
  void settle(VotesByGroup sure);
  void replace_canaries(BlockLookup& blocks);

  Observations observations_;
  Grouper grouper_;
  BlockGroups groups_;
  std::vector<GroupId> group_of_row_;
  AddressVotes address_votes_;
  double window_seconds_ = 0;  // behind those, fading as they do
  std::vector<Canary> canaries_;
  Survivors survivors_;
  Duration last_census_{};
  Aim aim_;
};

}  // namespace livebytes
