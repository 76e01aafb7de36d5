#include "inference/observations.h"

#include <algorithm>
#include <unordered_map>

namespace livebytes {
namespace {

constexpr std::size_t kMostObservations = 8 << 10;
constexpr std::size_t kMostWindows = 64;

}  // namespace

void Observations::add(WindowBirths window) {
  if (windows_.size() == kMostWindows) windows_.pop_front();
  windows_.push_back(static_cast<const WindowFigures&>(window));
  for (Birth& birth : window.births) {
    // An object's free lists give the next one its address and its parts' too, so its pointers tell nothing.
    const bool is_object = birth.type_tag != 0;
    all_.push_back({std::move(birth), !is_object});
  }
  if (all_.size() <= kMostObservations) return;
  compare();
  while (all_.size() > kMostObservations / 4 * 3) thin();
}

void Observations::compare() {
  std::ranges::sort(all_, {}, [](const Observation& each) { return std::pair(each.address, each.time); });
  std::unordered_map<std::uint32_t, Observation*> by_whole;
  std::unordered_map<std::uint32_t, Observation*> by_data;
  Observation* before = nullptr;
  for (Observation& each : all_) {
    if (before && before->address == each.address) before->is_replaced = true;
    before = &each;
    if (!each.fingerprint) continue;
    if (Observation* first = by_data.try_emplace(each.fingerprint->data, &each).first->second; first != &each)
      first->has_own_data = each.has_own_data = false;
    if (Observation* first = by_whole.try_emplace(each.fingerprint->whole, &each).first->second; first != &each) {
      first->has_own_whole = each.has_own_whole = false;
      first->looks_like_anothers |= each.looks_like_anothers || first->maker->id != each.maker->id;
    }
  }
  for (Observation& each : all_) {
    if (each.fingerprint) each.looks_like_anothers = by_whole.at(each.fingerprint->whole)->looks_like_anothers;
  }
}

// Halves the largest set of like ones, so that a maker which is seldom seen loses none.
void Observations::thin() {
  const auto key_of = [](const Observation& each) { return std::tuple(each.maker->id, each.group, each.weight); };
  std::map<std::tuple<MakerId, GroupId, double>, std::size_t> counts;
  for (const Observation& each : all_) ++counts[key_of(each)];
  const auto& [largest, count] = *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  const bool are_all_few = count < kMostObservations / 32;
  const std::uint64_t salt = all_.size();
  std::vector<Observation> kept;
  for (Observation& each : all_) {
    const bool is_thinned = are_all_few || key_of(each) == largest;
    if (is_thinned && mix(mix(salt, each.address), each.time.count()) >> 63 != 0) continue;
    kept.push_back(std::move(each));
    if (is_thinned) kept.back().weight *= 2;
  }
  all_ = std::move(kept);
}

void Observations::review(Duration time, const std::function<bool(Observation&)>& stays) {
  compare();
  std::vector<Observation> kept;
  for (Observation& each : all_) {
    if (each.time >= time || stays(each)) kept.push_back(std::move(each));
  }
  all_ = std::move(kept);
}

}  // namespace livebytes
