#include "inference/pace.h"

#include <algorithm>
#include <cmath>

namespace livebytes {
namespace {

constexpr std::size_t kFewestCensuses = 3, kMostCensuses = 24;
constexpr double kLeeway = 0.35, kTightLeeway = 0.15;

// For too few samples to have a trend: each interval must agree with the whole, within this share.
std::optional<double> find_even_rise(Samples samples, double leeway) {
  const double rate = slope_between(samples.front(), samples.back());
  const auto strays = [&](const Sample& from, const Sample& to) {
    return std::abs(slope_between(from, to) - rate) >= leeway * rate;
  };
  return std::ranges::adjacent_find(samples, strays) == samples.end() ? std::optional(rate) : std::nullopt;
}

// One census can put blocks under a wrong holder.
std::optional<double> find_even_rise_but_for_one(Samples samples) {
  for (auto left_out = samples.begin(); left_out != samples.end() && samples.size() > kFewestCensuses; ++left_out) {
    std::vector<Sample> others(samples.begin(), left_out);
    others.insert(others.end(), left_out + 1, samples.end());
    if (const auto rate = find_even_rise(others, kTightLeeway)) return rate;
  }
  return std::nullopt;
}

Pace::Rise rise_over(Samples span, double per_second) {
  return {per_second, std::chrono::duration_cast<Duration>(std::chrono::duration<double>(span.front().seconds)),
          span.size()};
}

}  // namespace

void Pace::add(Duration time, std::uint64_t bytes) {
  if (samples_.size() == kMostCensuses) samples_.erase(samples_.begin());
  samples_.push_back({.seconds = to_seconds(time), .bytes = static_cast<double>(bytes)});
}

std::optional<Pace::Rise> Pace::rise() const {
  if (samples_.size() < kFewestCensuses) return std::nullopt;
  const Samples all(samples_);
  for (std::size_t count = all.size(); count > kFewestSamples; count /= 2) {
    const Samples span = all.last(count);
    const auto rate = find_steady_rise(span);
    if (rate && std::abs(slope_between(span[count / 2], span.back()) - *rate) < *rate / 4)
      return rise_over(span, *rate);
  }
  const Samples recent = all.last(std::min(all.size(), kFewestSamples));
  if (const auto rate = find_even_rise(recent, kLeeway)) return rise_over(recent, *rate);
  if (const auto rate = find_even_rise_but_for_one(recent)) return rise_over(recent, *rate);
  // Among the many groups of a heap, the last three alone would be in line by chance too often.
  const Samples latest = all.last(std::min(all.size(), kFewestCensuses + 1));
  const auto rate = find_even_rise(latest, kTightLeeway);
  return rate ? std::optional(rise_over(latest, *rate)) : std::nullopt;
}

double Pace::unbroken_rate() const {
  if (samples_.size() <= kFewestCensuses) return 0;
  const Samples latest = Samples(samples_).last(kFewestCensuses + 1);
  const bool is_unbroken = std::ranges::adjacent_find(latest, std::greater_equal(), &Sample::bytes) == latest.end();
  return is_unbroken ? slope_between(latest.front(), latest.back()) : 0;
}

bool Pace::is_level() const {
  constexpr double kNoise = 0.05;
  if (samples_.size() < kFewestCensuses) return false;
  const auto [least, most] = std::ranges::minmax(Samples(samples_).last(kFewestCensuses), {}, &Sample::bytes);
  return most.bytes - least.bytes <= kNoise * most.bytes;
}

bool Pace::belies(const Rise& rise) const {
  if (rise.censuses == 0 || samples_.size() < rise.censuses) return false;
  const Samples span = Samples(samples_).last(rise.censuses);
  const auto [least, most] = std::ranges::minmax(span, {}, &Sample::bytes);
  return most.bytes - least.bytes < rise.per_second * (span.back().seconds - span.front().seconds) / 2;
}

double Pace::last_gain() const {
  return samples_.size() < 2 ? 0 : samples_.back().bytes - samples_[samples_.size() - 2].bytes;
}

}  // namespace livebytes
