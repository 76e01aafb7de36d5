#include "census/rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "abi/pools.h"

namespace livebytes {
namespace {

constexpr std::size_t kRowsWithPaths = 1000;
constexpr std::size_t kRowsWithHolders = 2000;

// A small size itself, and else the next power of two's exponent, on top of those.
std::uint32_t class_of_size(std::uint64_t size) {
  return size <= kLargestSmallBlock ? size : kLargestSmallBlock + std::bit_width(size - 1);
}

std::uint64_t key_of(PathId path, std::uint64_t size) { return std::uint64_t{path} << 32 | class_of_size(size); }

std::string name_of_size(std::uint32_t size_class) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  if (size_class <= kLargestSmallBlock) return fmt::format("{} B", size_class);
  const std::uint32_t exponent = size_class - kLargestSmallBlock - 1;
  return fmt::format("{}-{} {}", 1U << exponent % 10, 2U << exponent % 10, kUnits.at(exponent / 10));
}

}  // namespace

ObjectRows::Sum& ObjectRows::sum_for(PathId path, std::uint64_t size) {
  const std::uint64_t key = key_of(path, size);
  Recent& recent = recent_[path % recent_.size()];
  if (!recent.sum || recent.key != key) recent = {key, &sums_[key]};
  return *recent.sum;
}

void ObjectRows::add(PathId path, std::uint64_t size) {
  Sum& sum = sum_for(path, size);
  sum.bytes += size;
  ++sum.count;
}

bool ObjectRows::remove(PathId path, std::uint64_t size) {
  Sum& sum = sum_for(path, size);
  if (sum.count == 0 || sum.bytes < size) return false;
  sum.bytes -= size;
  --sum.count;
  return true;
}

void ObjectRows::fold_small_rows(std::size_t kept, PathId (Paths::*fold)(PathId)) {
  if (sums_.size() <= kept) return;
  std::vector<std::pair<std::uint64_t, Sum>> rows(sums_.begin(), sums_.end());
  std::ranges::sort(rows, std::greater(), [](const auto& row) { return std::pair(row.second.bytes, row.first); });
  sums_.clear();
  recent_ = {};
  auto& folded = folds_.emplace_back();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    auto [key, sum] = rows[row];
    if (row >= kept)
      key = folded[rows[row].first] = std::uint64_t{(paths_.*fold)(key >> 32)} << 32 | static_cast<std::uint32_t>(key);
    sums_[key].bytes += sum.bytes;
    sums_[key].count += sum.count;
  }
}

std::vector<Stack> ObjectRows::take() {
  fold_small_rows(kRowsWithPaths, &Paths::shortened);
  fold_small_rows(kRowsWithHolders, &Paths::without_holder);
  std::vector<Stack> rows;
  for (auto& [key, sum] : sums_) {
    if (sum.count == 0) continue;
    sum.row = rows.size();
    const PathId path = key >> 32;
    const auto size = static_cast<std::uint32_t>(key);
    const bool fits_a_pool = size <= LB_POOL_CLASSES * LB_POOL_STEP && size % LB_POOL_STEP == 0;
    traits_.push_back(fits_a_pool ? paths_.trait_of(paths_.last_kind(path)) : KindTrait());
    Stack& row = rows.emplace_back(Stack{
        .view = View::kObjects,
        .live_bytes = sum.bytes,
        .live_count = sum.count,
        .frames = std::make_shared<Frames>(paths_.frames_of(path)),
        .labels = {{kReachLabel, std::string(name_of(paths_.reach_of(path)))}, {kSizeLabel, name_of_size(size)}}});
    // From its names, so that it is the same in the next census.
    std::string identity = fmt::format("{}{}", static_cast<int>(paths_.class_of(path)), label_text(row.labels));
    for (const FrameRef& frame : *row.frames) identity.append(frame->function).push_back('\0');
    row.id = StackId{std::hash<std::string>()(identity)};
  }
  return rows;
}

std::size_t ObjectRows::row_of(PathId path, std::uint64_t size) const {
  std::uint64_t key = key_of(path, size);
  for (const auto& folded : folds_) {
    if (const auto found = folded.find(key); found != folded.end()) key = found->second;
  }
  return sums_.at(key).row;
}

PathId TotalsSink::path_of(std::uint64_t address, std::uint64_t size) {
  Kinds::FirstWords first{};
  const Words words = memory_.words_from(round_down(address, kWordBytes));
  std::copy_n(words.begin(), std::min<std::uint64_t>({words.size(), first.size(), size / kWordBytes}), first.begin());
  return paths_.below(root_, kinds_.of(size, first, 0));
}

}  // namespace livebytes
