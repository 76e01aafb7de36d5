#include "sources/census/small_rows.h"

namespace livebytes {

void fold_small_rows(std::vector<Stack>& rows) {
  constexpr std::uint64_t kLeastBytes = 16 << 10;
  constexpr std::size_t kMostWithStacks = 500, kMostOthers = 200;
  static const auto kFrames = std::make_shared<const Frames>(
      Frames{std::make_shared<Frame>(Frame{.language = Language::kType, .function = "[other blocks]"})});
  sort_by_size(rows);
  std::vector<Stack> kept;
  std::size_t with_stacks = 0;
  std::size_t others = 0;
  std::map<std::pair<View, std::string>, Stack> sums;
  for (Stack& row : rows) {
    const bool has_room =
        row.evidence && !is_unattributed(row) ? ++with_stacks <= kMostWithStacks : ++others <= kMostOthers;
    if (row.bytes_per_second > 0 || (has_room && row.live_bytes >= kLeastBytes)) {
      kept.push_back(std::move(row));
      continue;
    }
    const std::string reach(label_value(row.labels, kReachLabel));
    const auto [entry, is_new] = sums.try_emplace({row.view, reach});
    Stack& sum = entry->second;
    if (is_new) {
      sum = {.id = StackId{std::hash<std::string>()(std::string(name_of(row.view)) + reach)},
             .view = row.view,
             .evidence = row.evidence ? std::make_shared<Evidence>() : nullptr,
             .frames = kFrames};
      if (!reach.empty()) sum.labels = {{kReachLabel, reach}, {kSizeLabel, "any"}};
    }
    sum.live_bytes += row.live_bytes;
    sum.live_count += row.live_count;
  }
  for (auto& [key, sum] : sums) kept.push_back(std::move(sum));
  rows = std::move(kept);
  rows.shrink_to_fit();
}

}  // namespace livebytes
