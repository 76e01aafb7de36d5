// The blocks of one size, type and container, and who has been seen to make them.
#pragma once

#include "inference/observations.h"
#include "inference/pace.h"

namespace livebytes {

// For the frames of a row of the objects view: its holder, and the type of the blocks that point to its own.
inline std::uint64_t container_of(const Frames& frames) {
  const std::hash<std::string> hash_text;
  return frames.size() < 2 ? 0 : mix(hash_text(frames[1]->function), mix(0, hash_text(frames.back()->function)));
}

struct Vote {
  MakerRef maker;
  double weight = 0;
  double lost_weight = 0;  // the part of that whose blocks are unreachable
  double blocks = 0;       // that were observed
  Duration latest{};       // birth among them
};

struct Votes {
  std::map<MakerId, Vote> by_maker;

  void add(const Vote& vote) {
    Vote& sum = by_maker.try_emplace(vote.maker->id, Vote{vote.maker}).first->second;
    sum.weight += vote.weight;
    sum.lost_weight += vote.lost_weight;
    sum.blocks += vote.blocks;
    sum.latest = std::max(sum.latest, vote.latest);
  }
  void add(const Votes& votes) {
    for (const auto& [id, vote] : votes.by_maker) add(vote);
  }
  [[nodiscard]] bool empty() const { return by_maker.empty(); }
  [[nodiscard]] double total(double Vote::*figure) const {
    double sum = 0;
    for (const auto& [id, vote] : by_maker) sum += vote.*figure;
    return sum;
  }
};

// How fast some blocks go, or change so that they cannot be known again.
struct Attrition {
  double gone = 0;
  double seconds = 0;  // for which blocks were followed, added up

  void add(bool is_gone, Duration followed) {
    gone += is_gone ? 1 : 0;
    seconds += to_seconds(followed);
  }
  void fade(double kept) { *this = {gone * kept, seconds * kept}; }
};

// Also forgets the makers of which next to nothing is left.
void fade_each(std::map<MakerId, Attrition>& by_maker, double kept);

struct BlockGroup {
  // At the last census. Unreachable blocks and those of unknown reach go together, as a lost block is first the latter.
  std::shared_ptr<const Frames> frames;
  std::string size;
  KindTrait trait;  // native too for Python's large blocks, which are malloc's
  std::vector<std::size_t> rows;
  std::uint64_t bytes = 0, count = 0;
  std::uint64_t lost_bytes = 0;

  Duration first_seen{};
  Pace pace;
  double per_second = 0;     // of its growth, or zero
  Duration growing_since{};  // at about that rate

  Votes votes;
  bool is_by_address = false;   // its blocks could not be known by fingerprint, so the votes are less sure
  double standing = 0;          // the blocks behind the votes, fading while no new ones come
  double unfamiliar_share = 0;  // of its blocks, which are unlike all that have been observed
  Votes feeders;                // those for blocks that were made since it began to grow
  Votes hints;                  // by address, however few
  Attrition turnover;           // of a sample of all its blocks
  std::map<MakerId, Attrition> attrition;
  // For votes by address: the least rate at which their makers must be feeding it, in bytes a second.
  double least_inflow = 0;

  [[nodiscard]] double block_size() const { return static_cast<double>(bytes) / static_cast<double>(count); }
};

using BlockGroups = std::map<GroupId, BlockGroup>;

// No probe sees a dictionary's table or a list's array being made, so they go with their objects. Null if those are
// not known.
const BlockGroup* owner_of(const BlockGroup& data, const BlockGroups& groups);

}  // namespace livebytes
