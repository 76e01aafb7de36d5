#include "inference/block_group.h"

namespace livebytes {

void fade_each(std::map<MakerId, Attrition>& by_maker, double kept) {
  for (auto& [maker, attrition] : by_maker) attrition.fade(kept);
  std::erase_if(by_maker, [](const auto& entry) { return entry.second.seconds < 1e-3; });
}

const BlockGroup* owner_of(const BlockGroup& data, const BlockGroups& groups) {
  // An instance can have a few parts.
  constexpr std::uint64_t kMostEach = 4;
  const Frames& frames = *data.frames;
  const auto rank = [&](const BlockGroup& group) {
    const bool is_above = frames.size() > 2 && frames[2]->function == (*group.frames)[1]->function;
    return std::tuple(is_above, group.per_second > 0, group.count);
  };
  const BlockGroup* owner = nullptr;
  if (holder_in(frames).empty()) return owner;
  for (const auto& [id, group] : groups) {
    if (group.trait.nature == Nature::kPythonObject && group.count * kMostEach >= data.count &&
        holder_in(*group.frames) == holder_in(frames) && data_of(type_in(*group.frames)) == type_in(frames) &&
        (!owner || rank(group) > rank(*owner)))
      owner = &group;
  }
  return owner;
}

}  // namespace livebytes
