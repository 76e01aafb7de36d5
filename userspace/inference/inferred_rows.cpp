#include "inference/inferred_rows.h"

#include <algorithm>
#include <cmath>

#include "inference/grouper.h"
#include "inference/keepers.h"

namespace livebytes {
namespace {

// The votes of groups that are alike, for those that have none of their own.
class Likenesses {
 public:
  explicit Likenesses(const BlockGroups& groups) {
    for (const auto& [id, group] : groups) {
      if (group.votes.empty() || group.frames->empty()) continue;
      for (const std::string& key : {in_container(group), under_holder(group), anywhere(group)})
        fed_[key].push_back(&group);
    }
  }

  // Never across holders, where blocks of one size have little in common; and never for lost blocks, whose line would
  // be blamed.
  [[nodiscard]] Votes votes_for(const BlockGroup& group) const {
    if (group.frames->empty() || group.lost_bytes != 0) return {};
    const bool has_holder = !holder_in(*group.frames).empty();
    // Python's own code and constants have every type and size.
    if (!has_holder && group.trait.nature != Nature::kNative) return {};
    for (const std::string& key : {in_container(group), has_holder ? under_holder(group) : anywhere(group)}) {
      Votes votes;
      const auto fed = fed_.find(key);
      for (const BlockGroup* other : fed == fed_.end() ? std::span<const BlockGroup* const>() : fed->second) {
        if (std::abs(std::log2(other->block_size() / group.block_size())) <= 1) votes.add(other->votes);
      }
      // With no holder to go by, several makers would be a mere guess.
      if (!votes.empty() && (has_holder || key == in_container(group) || votes.by_maker.size() == 1)) return votes;
    }
    return {};
  }

 private:
  static std::string in_container(const BlockGroup& group) {
    return std::to_string(container_of(*group.frames)) + group.frames->front()->function;
  }
  static std::string anywhere(const BlockGroup& group) { return group.size + '\0' + group.frames->front()->function; }
  static std::string under_holder(const BlockGroup& group) {
    return anywhere(group) + '\0' + std::string(holder_in(*group.frames));
  }

  std::map<std::string, std::vector<const BlockGroup*>> fed_;
};

class Rows {
 public:
  void add(const BlockGroup& group, const Votes& votes, const Votes& keepers) {
    const auto unfamiliar = [&](std::uint64_t whole) {
      return votes.empty() ? whole : static_cast<std::uint64_t>(static_cast<double>(whole) * group.unfamiliar_share);
    };
    Stack& rest = unattributed(group).stack;
    rest.live_bytes += unfamiliar(group.bytes);
    rest.live_count += unfamiliar(group.count);
    const double weight = votes.total(&Vote::weight);
    const double lost_weight = group.votes.total(&Vote::lost_weight);
    const double kept_weight = keepers.total(&Vote::weight);
    double so_far = 0;
    for (const auto& [id, vote] : votes.by_maker) {
      // Rounding the running sum keeps the total whole.
      const double before = std::exchange(so_far, so_far + vote.weight);
      const auto part = [&](std::uint64_t whole) {
        const double each = static_cast<double>(whole - unfamiliar(whole)) / weight;
        return std::llround(so_far * each) - std::llround(before * each);
      };
      Row& row = made_by(*vote.maker, group);
      const std::uint64_t bytes = part(group.bytes);
      row.stack.live_bytes += bytes;
      row.stack.live_count += part(group.count);
      (group.votes.empty() ? row.borrowed_blocks : row.own_blocks) += vote.blocks;
      const auto kept = keepers.by_maker.find(id);
      const double kept_share = kept == keepers.by_maker.end() ? 0 : kept->second.weight / kept_weight;
      row.stack.bytes_per_second += group.per_second * kept_share;
      // A block that is known only by its address is not followed for long enough to be found lost.
      const double lost_share = lost_weight > 0 ? vote.lost_weight / lost_weight : group.is_by_address ? kept_share : 0;
      const double lost = std::min(static_cast<double>(group.lost_bytes) * lost_share, static_cast<double>(bytes));
      row.stack.reach.unreachable_bytes += std::llround(lost);
      row.stack.reach.unreachable_count += std::llround(lost / group.block_size());
    }
  }

  std::vector<Stack> take() {
    std::vector<Stack> rows;
    for (auto& [id, row] : rows_) {
      // Borrowed votes may have been counted for several groups.
      const double blocks = row.own_blocks > 0 ? row.own_blocks : std::min(row.borrowed_blocks, 1.0);
      row.evidence.observed_blocks = static_cast<std::uint64_t>(std::ceil(blocks));
      row.stack.evidence = std::make_shared<Evidence>(std::move(row.evidence));
      if (holds_memory(row.stack)) rows.push_back(std::move(row.stack));
    }
    return rows;
  }

 private:
  struct Row {
    Stack stack;
    Evidence evidence;
    double own_blocks = 0, borrowed_blocks = 0;
  };

  Row& row_for(std::uint64_t hash, const BlockGroup& group) {
    Evidence evidence{std::string(type_in(*group.frames)), std::string(holder_in(*group.frames))};
    const StackId id{
        mix(mix(hash, std::hash<std::string>()(evidence.type)), std::hash<std::string>()(evidence.holder))};
    return rows_.try_emplace(id, Row{{.id = id, .view = View::kInferred}, std::move(evidence)}).first->second;
  }

  Row& made_by(const Maker& maker, const BlockGroup& group) {
    Row& row = row_for(static_cast<std::uint64_t>(maker.id), group);
    row.stack.frames = maker.frames;
    row.stack.complete = maker.complete;
    row.stack.estimated = true;
    return row;
  }

  Row& unattributed(const BlockGroup& group) {
    Frames ends = *group.frames;
    if (ends.size() > 2) ends.erase(ends.begin() + 1, ends.end() - 1);
    std::uint64_t hash = 0;
    for (const FrameRef& frame : ends) hash = mix(hash, std::hash<std::string>()(frame->function));
    Row& row = row_for(hash, group);
    if (!row.stack.frames) row.stack.frames = std::make_shared<Frames>(std::move(ends));
    return row;
  }

  std::map<StackId, Row> rows_;
};

}  // namespace

std::vector<Stack> make_inferred_rows(const BlockGroups& groups) {
  const Likenesses likenesses(groups);
  FrameNames names;
  Rows rows;
  for (const auto& [id, group] : groups) {
    const bool is_part =
        group.trait.nature == Nature::kPythonData && group.votes.empty() && group.bytes >= kLeastFollowedBytes;
    const BlockGroup* owner = is_part ? owner_of(group, groups) : nullptr;
    const BlockGroup& made = owner ? *owner : group;
    rows.add(group, made.votes.empty() ? likenesses.votes_for(made) : made.votes, find_keepers(made, names));
  }
  return rows.take();
}

void add_the_rest(std::span<const Stack> objects, std::vector<Stack>& rows) {
  const auto beyond = [&](std::uint64_t Stack::*figure) {
    std::uint64_t sum = 0;
    for (const Stack& row : objects) sum += row.*figure;
    for (const Stack& row : rows) sum -= std::min(sum, row.*figure);
    return sum;
  };
  if (beyond(&Stack::live_bytes) == 0) return;
  rows.push_back(
      {.view = View::kInferred,
       .live_bytes = beyond(&Stack::live_bytes),
       .live_count = beyond(&Stack::live_count),
       .evidence = std::make_shared<Evidence>(),
       .frames = std::make_shared<Frames>(Frames{std::make_shared<Frame>(Frame{Language::kType, "[blocks]"})})});
}

}  // namespace livebytes
