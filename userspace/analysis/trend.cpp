#include "analysis/trend.h"

#include <algorithm>
#include <vector>

namespace livebytes {
namespace {

// The median of the slopes between samples half the run apart, which a few odd ones do not move.
std::optional<double> slope(std::span<const Sample> samples, double Sample::*along) {
  std::vector<double> slopes;
  const std::size_t half = samples.size() / 2;
  for (std::size_t index = 0; index + half < samples.size(); ++index) {
    const double distance = samples[index + half].*along - samples[index].*along;
    if (distance > 0) slopes.push_back((samples[index + half].bytes - samples[index].bytes) / distance);
  }
  if (slopes.empty()) return std::nullopt;
  std::sort(slopes.begin(), slopes.end());
  return slopes[slopes.size() / 2];
}

}  // namespace

std::optional<Trend> find_growth(std::span<const Sample> samples, double least_gain) {
  // A leak raises the level that memory falls back to, so each part is judged by its least value.
  const std::size_t parts = std::min<std::size_t>(samples.size(), kFewestSamples);
  if (samples.size() < kFewestSamples) return std::nullopt;
  std::vector<double> troughs;
  double swing = 0;
  double highest = 0;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    const double bytes = samples[index].bytes;
    if (index * parts / samples.size() == troughs.size()) troughs.push_back(bytes);
    troughs.back() = std::min(troughs.back(), bytes);
    highest = std::max(highest, bytes);
    swing = std::max(swing, highest - bytes);
  }

  // The first part is left out, as whatever starts up rises in it.
  const double gain = troughs.back() - troughs[1];
  const double least_rise = gain / static_cast<double>(parts - 2) / 5;
  for (std::size_t part = 2; part < parts; ++part) {
    if (troughs[part] - troughs[part - 1] <= least_rise) return std::nullopt;
  }
  // A cache that filled just as the last part began has the troughs of a leak, but ends level.
  const std::span<const Sample> last = samples.last(std::max<std::size_t>(samples.size() / parts, 3));
  const bool still_rising = last.back().bytes > last.front().bytes || swing > 0;
  const auto per_second = slope(samples, &Sample::seconds);
  if (gain < least_gain || gain < swing / 2 || !still_rising || !per_second || *per_second <= 0) return std::nullopt;
  return Trend{samples.back().bytes - samples.front().bytes, *per_second, slope(samples, &Sample::steps)};
}

}  // namespace livebytes
