#include "inference/address_votes.h"

#include "verdicts/line_names.h"

namespace livebytes {
namespace {

constexpr double kNearlyAll = 0.75;
constexpr double kForgotten = 0.1;

}  // namespace

bool has_one_line(const Votes& votes, FrameNames& names) {
  std::set<std::string> lines;
  for (const auto& [id, vote] : votes.by_maker) lines.insert(line_name({.frames = vote.maker->frames}, names));
  return lines.size() == 1;
}

void AddressVotes::add(const Observation& observation, GroupId id, const BlockGroup* group, bool is_lost) {
  // What is left of a maker that frees is mostly about to be freed too.
  if (observation.maker_frees) return;
  Fates& fates = makers_[observation.maker->id];
  fates.weight += observation.weight;
  if (group == nullptr) return;
  const auto [place, is_new] = fates.places.try_emplace(id);
  if (is_new) place->second = {container_of(*group->frames), {observation.maker}};
  Vote& vote = place->second.vote;
  vote.weight += observation.weight;
  vote.lost_weight += is_lost ? observation.weight : 0;
  ++vote.blocks;
  vote.latest = std::max(vote.latest, observation.time);
}

void AddressVotes::fade(double kept) {
  for (auto& [maker, fates] : makers_) {
    fates.weight *= kept;
    for (auto& [group, place] : fates.places) {
      for (double* figure : {&place.vote.weight, &place.vote.lost_weight, &place.vote.blocks}) *figure *= kept;
    }
    std::erase_if(fates.places, [](const auto& entry) { return entry.second.vote.blocks < kForgotten; });
  }
  std::erase_if(makers_, [](const auto& entry) { return entry.second.weight < kForgotten; });
}

std::map<GroupId, Votes> AddressVotes::votes(double fewest_blocks) const {
  std::map<GroupId, Votes> found;
  for (const auto& [maker, fates] : makers_) {
    std::map<std::uint64_t, Vote> containers;
    for (const auto& [group, place] : fates.places) {
      containers[place.container].weight += place.vote.weight;
      containers[place.container].blocks += place.vote.blocks;
    }
    for (const auto& [group, place] : fates.places) {
      const Vote& sum = containers.at(place.container);
      if (sum.weight >= kNearlyAll * fates.weight && sum.blocks >= fewest_blocks) found[group].add(place.vote);
    }
  }
  return found;
}

}  // namespace livebytes
