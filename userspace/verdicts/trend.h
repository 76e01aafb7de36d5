// Tells steady growth from noise, from a sawtooth, and from a rise that has ended.
#pragma once

#include <optional>
#include <span>
#include "base/clock.h"

namespace livebytes {

struct Sample {
  double seconds = 0;
  double steps = 0;
  double bytes = 0;
};

using Samples = std::span<const Sample>;

inline double slope_between(const Sample& from, const Sample& to) {
  return (to.bytes - from.bytes) / (to.seconds - from.seconds);
}

struct Trend {
  std::size_t first = 0;  // it holds from this sample to the last
  double gain = 0;        // in bytes, over that span
  double per_second = 0;
  bool stepwise = false;  // it is a few large steps
};

inline constexpr std::size_t kFewestSamples = 6;

// Set if the lows rise by `least_gain` over some span that ends now, and have not risen like that before only to fall.
std::optional<Trend> find_growth(Samples samples, double least_gain);

// For exact samples that are few or unevenly spaced, such as a collector's: set if each of the last rises from the one
// before at a like pace, to a new high.
std::optional<Trend> find_sparse_growth(Samples samples, double least_gain);

// Bytes a second, if the samples rise throughout. It asks less than `find_growth`, as it is for one figure within a
// total that is known to grow over them.
std::optional<double> find_rise(Samples samples);

// The same, but only if they rise evenly.
std::optional<double> find_steady_rise(Samples samples);

// Bytes a second, if they fall and never rise.
std::optional<double> find_fall(Samples samples);

// How long a figure that gains so much a second takes to fill the room that is left; about a century at most.
Duration time_to_fill(double room, double per_second);

// Bytes a step, for a figure that gains so many a second. Unset if there are no steps.
std::optional<double> per_step(Samples samples, double per_second);

}  // namespace livebytes
