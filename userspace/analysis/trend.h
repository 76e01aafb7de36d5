// Tells steady growth from noise, from a sawtooth, and from a rise that has ended.
#pragma once

#include <optional>
#include <span>

namespace livebytes {

struct Sample {
  double seconds = 0;
  double steps = 0;
  double bytes = 0;
};

struct Trend {
  double gain = 0;  // bytes, over the samples
  double per_second = 0;
  std::optional<double> per_step;
};

inline constexpr std::size_t kFewestSamples = 6;

// Set if the troughs rise through every part of the samples, the last too, by `least_gain` in all.
std::optional<Trend> find_growth(std::span<const Sample> samples, double least_gain);

}  // namespace livebytes
