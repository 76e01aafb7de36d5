#include "inference/inference.h"

#include <algorithm>

#include "inference/familiarity.h"
#include "inference/inferred_rows.h"

namespace livebytes {
namespace {

// At each census, earlier evidence keeps this much of its weight.
constexpr double kKeptAtEachCensus = 0.95;

// A stale pointer can put a block or two into any group.
bool are_enough(const Votes& votes, const BlockGroup& group) {
  return votes.total(&Vote::blocks) >= std::min(3.0, static_cast<double>(group.count) / 16) && !votes.empty();
}

std::optional<BlockLookup::Block> block_of(const Birth& birth, BlockLookup& blocks) {
  const auto block = blocks.block_at(birth.address, birth.size);
  return block && block->type_tag == birth.type_tag ? block : std::nullopt;
}

}  // namespace

void Inference::let_evidence_fade() {
  address_votes_.fade(kKeptAtEachCensus);
  window_seconds_ *= kKeptAtEachCensus;
  for (auto& [id, group] : groups_) {
    group.turnover.fade(kKeptAtEachCensus);
    fade_each(group.attrition, kKeptAtEachCensus);
  }
}

Inference::VotesByGroup Inference::review(std::span<const Stack> objects, BlockLookup& blocks,
                                          const BirthLister& live) {
  const Duration now = blocks.began();
  VotesByGroup sure;
  const auto is_lost = [&](std::size_t row) { return reach_of(objects[row]) == Reach::kUnreachable; };
  Familiarity familiarity;
  const auto vote = [&](const Birth& birth, const BlockLookup::Block& block) {
    const std::size_t row = block.row;
    familiarity.add_observed(group_of_row_[row], birth.maker->id, block);
    const Vote one{birth.maker, birth.weight, is_lost(row) ? birth.weight : 0, 1};
    sure[group_of_row_[row]].add(one);
    BlockGroup& group = groups_.at(group_of_row_[row]);
    if (group.per_second > 0 && birth.time >= group.growing_since) group.feeders.add(one);
  };
  for (auto& [id, group] : groups_) group.feeders = {};
  observations_.review(now, [&](Observation& each) {
    const auto block = each.is_replaced ? std::nullopt : block_of(each, blocks);
    const GroupId id = block ? group_of_row_[block->row] : GroupId();
    const bool can_be_known = block && each.fingerprint && (each.has_own_whole || each.has_own_data);
    const auto fingerprint = can_be_known ? blocks.fingerprint(each.address, each.size) : std::nullopt;
    const bool is_same = fingerprint && each.is_surely(*fingerprint);
    if (!each.confirmed_at) {
      address_votes_.add(each, id, block ? &groups_.at(id) : nullptr, block && is_lost(block->row));
    } else if (const auto former = groups_.find(each.group); former != groups_.end()) {
      former->second.attrition[each.maker->id].add(!is_same, now - *each.confirmed_at);
    }
    if (!is_same) return false;
    each.confirmed_at = now;
    each.group = id;
    vote(each, *block);
    return true;
  });
  // If the table cannot be read, the snapshot says so itself.
  if (live) {
    (void)live([&](const Birth& birth) {
      if (const auto block = birth.time < now ? block_of(birth, blocks) : std::nullopt) vote(birth, *block);
    });
  }
  familiarity.judge(groups_, group_of_row_, blocks);
  return sure;
}

void Inference::settle(VotesByGroup sure) {
  constexpr double kFewestByAddress = 4;
  FrameNames names;
  VotesByGroup by_address = address_votes_.votes(kFewestByAddress);
  VotesByGroup hints = address_votes_.votes(0);
  for (auto& [id, group] : groups_) {
    group.hints = std::move(hints[id]);
    if (!has_one_line(by_address[id], names)) by_address[id] = {};
    const bool is_sure = are_enough(sure[id], group);
    Votes& votes = is_sure ? sure[id] : by_address[id];
    const double blocks = votes.total(&Vote::blocks);
    group.standing /= 2;
    // Blocks that live briefly are seen only by a census that follows a window closely, so their votes are kept.
    const bool is_better = is_sure ? group.is_by_address || blocks >= group.standing / 2
                                   : !votes.empty() && (group.is_by_address || group.standing < 1);
    if (is_better) {
      group.least_inflow = is_sure ? 0 : votes.total(&Vote::weight) * group.block_size() / window_seconds_;
      group.votes = std::move(votes);
      group.is_by_address = !is_sure;
      group.standing = blocks;
    }
    if (!group.is_by_address) continue;
    group.feeders = group.votes;
    std::erase_if(group.feeders.by_maker,
                  [since = group.growing_since](const auto& entry) { return entry.second.latest < since; });
  }
}

void Inference::replace_canaries(BlockLookup& blocks) {
  // One leak of Python's has a group for each of its types and sizes.
  constexpr std::size_t kMostGroups = 24;
  constexpr std::uint64_t kInEachGroup = 128;
  for (const Canary& canary : std::exchange(canaries_, {})) {
    const auto group = groups_.find(canary.group);
    if (group == groups_.end()) continue;
    const auto [address, size, row, type_tag] = canary.block;
    const auto now = blocks.block_at(address, size) ? blocks.fingerprint(address, size) : std::nullopt;
    group->second.turnover.add(!now || now->data != canary.fingerprint.data, blocks.began() - last_census_);
  }
  std::vector<const BlockGroup*> rising;
  for (const auto& [id, group] : groups_) {
    if (group.per_second > 0 || group.pace.last_gain() > 0) rising.push_back(&group);
  }
  std::ranges::sort(rising, std::greater(),
                    [](const BlockGroup* group) { return std::pair(group->per_second, group->pace.last_gain()); });
  rising.resize(std::min(rising.size(), kMostGroups));
  std::vector<std::uint64_t> strides(group_of_row_.size());
  for (const BlockGroup* group : rising) {
    for (const std::size_t row : group->rows) strides[row] = group->count / kInEachGroup + 1;
  }
  for (const BlockLookup::Block& block : blocks.sample(strides)) {
    if (const auto fingerprint = blocks.fingerprint(block.address, block.size))
      canaries_.push_back({block, group_of_row_[block.row], *fingerprint});
  }
}

std::vector<Stack> Inference::examine(std::span<Stack> objects, BlockLookup& blocks, const BirthLister& live,
                                      std::uint64_t anonymous_bytes) {
  if (!blocks.has_blocks()) {
    std::vector<Stack> rows = survivors_.follow(observations_, blocks, anonymous_bytes);
    aim_ = survivors_.may_be_growing() ? Aim{{UINT64_MAX}, true} : Aim();
    add_the_rest(objects, rows);
    return rows;
  }
  let_evidence_fade();
  for (const WindowFigures& window : observations_.windows()) {
    if (window.end > last_census_) window_seconds_ += to_seconds(window.end - window.start);
  }
  group_of_row_ = grouper_.regroup(objects, blocks.began(), groups_);
  for (auto& [id, group] : groups_) group.trait = blocks.trait_of(group.rows.front());
  settle(review(objects, blocks, live));
  replace_canaries(blocks);
  last_census_ = blocks.began();
  aim_ = find_aim(groups_, last_census_);
  std::vector<Stack> rows = make_inferred_rows(groups_);
  std::erase_if(groups_, [](const auto& entry) {
    return entry.second.bytes < kLeastFollowedBytes && entry.second.votes.empty();
  });
  return rows;
}

}  // namespace livebytes
