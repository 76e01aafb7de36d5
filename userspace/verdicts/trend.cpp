#include "verdicts/trend.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace livebytes {
namespace {

// The shortest span that is judged once there are more samples. Each further one is twice as long.
constexpr std::size_t kShortestSpan = 10;
constexpr std::size_t kParts = 6;
// A long span's last part is known only by its start, so its rate misses a leak that has begun since. A rate that is so
// many times lower than a recent one is of such a past.
constexpr double kOutpaced = 3;

double duration_of(Samples samples) { return samples.back().seconds - samples.front().seconds; }
double interval_of(Samples samples) { return duration_of(samples) / static_cast<double>(samples.size() - 1); }
std::size_t first_since(Samples samples, double seconds) {
  return std::ranges::lower_bound(samples, seconds, {}, &Sample::seconds) - samples.begin();
}

// A leak raises the level that memory falls back to, so each stretch of time is known by its start and its least value.
std::vector<Sample> lows_of(Samples samples, double start, double seconds_each) {
  std::vector<Sample> lows;
  double last_stretch = -1;
  for (const Sample& sample : samples) {
    const double stretch = std::floor((sample.seconds - start) / seconds_each);
    if (lows.empty() || stretch != last_stretch) lows.push_back(sample);
    lows.back().bytes = std::min(lows.back().bytes, sample.bytes);
    last_stretch = stretch;
  }
  return lows;
}

std::vector<double> slopes_between_parts(Samples samples, std::size_t parts) {
  const double interval = interval_of(samples);
  const std::vector<Sample> lows = lows_of(samples, samples.front().seconds - interval / 2,
                                           (duration_of(samples) + interval) / static_cast<double>(parts));
  std::vector<double> slopes;
  for (std::size_t part = 1; part < lows.size(); ++part) slopes.push_back(slope_between(lows[part - 1], lows[part]));
  return slopes;
}

double largest_fall(Samples samples) {
  double highest = 0;
  double fall = 0;
  for (const Sample& sample : samples) {
    highest = std::max(highest, sample.bytes);
    fall = std::max(fall, highest - sample.bytes);
  }
  return fall;
}

// At each sample, the level that memory has not been below since.
std::vector<Sample> floor_of(Samples samples) {
  std::vector<Sample> floor(samples.begin(), samples.end());
  for (std::size_t index = floor.size() - 1; index-- > 0;)
    floor[index].bytes = std::min(floor[index].bytes, floor[index + 1].bytes);
  return floor;
}

// A cache that has just filled has the lows of a leak, but has now been level for longer than it ever was before.
bool has_paused(Samples samples, double per_second) {
  const std::vector<Sample> floor = floor_of(samples);
  const Sample* last_rise = &floor.front();
  std::vector<double> waits{0};
  for (std::size_t index = 1; index < floor.size(); ++index) {
    if (slope_between(*last_rise, floor[index]) <= per_second / 4) continue;
    waits.push_back(floor[index].seconds - last_rise->seconds);
    last_rise = &floor[index];
  }
  // One stall is no habit.
  std::ranges::sort(waits, std::greater());
  return floor.back().seconds - last_rise->seconds > 1.5 * waits[waits.size() > 3 ? 1 : 0];
}

// How high a line of this slope lies that touches the samples from below.
double lowest_from_line(Samples samples, double per_second) {
  double lowest = HUGE_VAL;
  for (const Sample& sample : samples) lowest = std::min(lowest, sample.bytes - per_second * sample.seconds);
  return lowest;
}

// Noise hides a pause, but not that the latest samples have dropped below the line of the others.
bool has_fallen_behind(Samples samples, double per_second) {
  const double part = duration_of(samples) / kParts;
  const std::size_t recent = first_since(samples, samples.back().seconds - part);
  const double leeway = per_second * std::max(part / 2, 1.5 * interval_of(samples));
  return lowest_from_line(samples.subspan(recent), per_second) <
         lowest_from_line(samples.first(recent), per_second) - leeway;
}

struct Pace {
  double per_second;
  bool is_exact;  // every part agrees with it
};

std::optional<Pace> steady_pace(Samples samples) {
  if (samples.size() < kFewestSamples) return std::nullopt;
  std::vector<double> slopes = slopes_between_parts(samples, kParts);
  if (slopes.size() + 2 < kParts) return std::nullopt;
  std::ranges::sort(slopes);
  // A long wait leaves a part empty, and then no one slope is in the middle.
  const double rate = std::midpoint(slopes[(slopes.size() - 1) / 2], slopes[slopes.size() / 2]);
  if (rate <= 0 || slopes.front() < rate / 4) return std::nullopt;
  // Noise can put its lows in order by chance, but hardly on a line.
  const bool on_a_line = slopes.front() > 0.75 * rate && slopes.back() < 1.25 * rate;
  const bool clear_of_noise = rate * duration_of(samples) >= 5 * largest_fall(samples);
  if (!on_a_line && !clear_of_noise) return std::nullopt;
  if (has_paused(samples, rate) || has_fallen_behind(samples, rate)) return std::nullopt;
  // The mean evens out noise best, but one large step must not count.
  std::erase_if(slopes, [&](double slope) { return slope > 3 * rate; });
  return Pace{std::accumulate(slopes.begin(), slopes.end(), 0.0) / static_cast<double>(slopes.size()), on_a_line};
}

// As a cache does whose keys come at random.
bool is_levelling_off(Samples all, const Trend& trend) {
  constexpr std::size_t kStretches = 5;
  const double span = duration_of(all.subspan(trend.first));
  const std::vector<double> slopes =
      slopes_between_parts(all.subspan(first_since(all, all.back().seconds - 2 * span)), kStretches);
  const auto keeps_pace = [](double earlier, double later) { return later >= 0.85 * earlier; };
  return slopes.size() + 1 == kStretches && std::ranges::adjacent_find(slopes, keeps_pace) == slopes.end();
}

// The lows of stretches as long as the trend's parts, from so many of its spans before it.
std::vector<Sample> lows_since(Samples all, const Trend& trend, double spans_back) {
  const double start = all[trend.first].seconds;
  const double span = all.back().seconds - start;
  return lows_of(all.subspan(first_since(all, start - spans_back * span)), start, span / kParts);
}

// Memory that follows a changing load wanders, and now and then it wanders one way for a while. Its falls tell how far.
bool may_be_wandering(Samples all, const Trend& trend) {
  constexpr double kSpansBack = 4;
  constexpr double kDeviations = 9;
  const std::vector<Sample> lows = lows_since(all, trend, kSpansBack);
  std::vector<double> falls{0};
  for (std::size_t index = 1; index < lows.size(); ++index)
    falls.push_back(std::max(lows[index - 1].bytes - lows[index].bytes, 0.0));
  // The largest may be the end of start-up.
  *std::ranges::max_element(falls) = 0;
  const double squares = std::inner_product(falls.begin(), falls.end(), falls.begin(), 0.0);
  // Of the moves before the trend, half would be falls.
  const double moves = std::max(static_cast<double>(lows.size()) - kParts, 2.0) / 2;
  return trend.gain < kDeviations * std::sqrt(squares / moves);
}

// Whether memory has climbed half as far before, at a like pace, and then fallen again: the teeth of a slow saw.
bool has_ebbed_before(Samples all, const Trend& trend) {
  constexpr double kSpansBack = 16;
  const double height = trend.gain / 2;
  const std::vector<Sample> lows = lows_since(all, trend, kSpansBack);

  double trough = lows.front().bytes;
  Sample foot = lows.front();  // the last low before the climb
  double peak = 0;
  bool has_climbed = false;
  bool was_gradual = false;
  for (const Sample& low : lows) {
    if (has_climbed && peak - low.bytes >= height) {
      if (was_gradual) return true;
      has_climbed = false;
      trough = low.bytes;
    }
    trough = std::min(trough, low.bytes);
    if (has_climbed) {
      peak = std::max(peak, low.bytes);
    } else if (low.bytes <= trough + height / 4) {
      foot = low;
    } else if (low.bytes >= trough + height) {
      peak = low.bytes;
      has_climbed = true;
      was_gradual = slope_between(foot, low) <= 3 * trend.per_second;
    }
  }
  return false;
}

// The shortest span gives the present rate. Longer ones make it more exact, if they agree with it or it is rough.
std::optional<Trend> find_steady_growth(Samples all, double least_gain) {
  std::optional<Trend> found;
  bool is_exact = false;
  for (std::size_t first = all.size() - std::min(all.size(), kShortestSpan);;) {
    const Samples span = all.subspan(first);
    if (const auto pace = steady_pace(span)) {
      const Trend trend{first, pace->per_second * duration_of(span), pace->per_second};
      if (found && is_exact && std::abs(trend.per_second - found->per_second) > found->per_second / 12) break;
      if (found && kOutpaced * trend.per_second < found->per_second) break;
      if (!found && is_levelling_off(all, trend)) break;
      if (found || (trend.gain >= least_gain && !has_ebbed_before(all, trend) && !may_be_wandering(all, trend))) {
        found = trend;
        is_exact = pace->is_exact;
      }
    }
    if (first == 0) break;
    first = std::min(first - 1, first_since(all, all.back().seconds - 2 * duration_of(span)));
  }
  return found;
}

// Whether the later samples lie no further below the line of the trend's own than those scatter above it. If they do
// scatter, a stall of one interval is allowed too; and of two, once the rise has taken up its pace again.
bool keeps_to_line(Samples own, Samples later, double per_second) {
  const double line = lowest_from_line(own, per_second);
  double scatter = 0;
  for (const Sample& sample : own) scatter = std::max(scatter, sample.bytes - per_second * sample.seconds - line);
  const double stall = per_second * interval_of(own);
  const bool rises_again = slope_between(later[later.size() - 2], later.back()) > per_second / 2;
  const double stalls = rises_again ? 2 : scatter > stall / 3 ? 1 : 0;
  // The rate is not exact, which tells over a long wait, such as the one for a trace's last census.
  const double wait = std::max(duration_of(later) - static_cast<double>(later.size()) * interval_of(own), 0.0);
  return lowest_from_line(later, per_second) >= line - scatter - stalls * stall - per_second * wait / 3;
}

// An uneven leak may fall back, but it does not stand still for so long.
bool has_settled(Samples all, double per_second) {
  constexpr std::size_t kIntervals = 3;
  const Samples last = all.last(kIntervals + 1);
  const auto [least, most] = std::ranges::minmax(last, {}, &Sample::bytes);
  return most.bytes - least.bytes < per_second * interval_of(last) / 2;
}

// One uneven interval can fail the tests of a noisy leak. So a verdict that has held twice in a row stands for a few
// more samples, as long as they keep to its line.
std::optional<Trend> find_lasting_growth(Samples all, double least_gain, double least_per_second) {
  constexpr std::size_t kMostUneven = 5;
  if (slope_between(all[all.size() - kFewestSamples], all.back()) <= least_per_second) return std::nullopt;
  std::optional<Trend> next;
  for (std::size_t count = all.size() - 1; count >= kFewestSamples && count + kMostUneven + 1 >= all.size(); --count) {
    auto trend = find_steady_growth(all.first(count), least_gain);
    if (trend && trend->per_second < least_per_second) trend.reset();
    if (trend && next) {
      const bool stands = keeps_to_line(all.first(count).subspan(trend->first), all.subspan(count), trend->per_second);
      return stands && !has_settled(all, trend->per_second) ? next : std::nullopt;
    }
    next = trend;
  }
  return std::nullopt;
}

struct Step {
  std::size_t before;  // the last sample before it
  double seconds;
  double bytes;
};

// Newest first.
std::vector<Step> steps_in(Samples samples, double least_step) {
  const std::vector<Sample> floor = floor_of(samples);
  std::vector<Step> steps;
  bool is_rising = false;
  for (std::size_t index = 1; index < floor.size(); ++index) {
    const double rise = floor[index].bytes - floor[index - 1].bytes;
    if (rise >= least_step / 4 && !is_rising) steps.push_back({index - 1, floor[index].seconds, 0});
    is_rising = rise >= least_step / 4;
    if (is_rising) steps.back().bytes += rise;
  }
  std::erase_if(steps, [&](const Step& step) { return step.bytes < least_step; });
  // One that has only just come may be a spike.
  if (!steps.empty() && steps.back().seconds == samples.back().seconds) steps.pop_back();
  std::ranges::reverse(steps);
  return steps;
}

// Four steps of like size and spacing, or three that are very alike, with the next not yet overdue.
std::optional<Trend> find_stepwise_growth(Samples all, double least_step) {
  const std::vector<Step> steps = steps_in(all, least_step);
  std::vector<double> sizes;
  std::vector<double> gaps;
  const auto ratio_in = [](const std::vector<double>& values) {
    return std::ranges::max(values) / std::ranges::min(values);
  };
  std::optional<Trend> found;
  double gain = 0;
  for (std::size_t count = 1; count <= steps.size(); ++count) {
    const Step& oldest = steps[count - 1];
    gain += sizes.emplace_back(oldest.bytes);
    if (count >= 2) gaps.push_back(steps[count - 2].seconds - oldest.seconds);
    if (count < 3) continue;
    const double unevenness = std::max(ratio_in(sizes), ratio_in(gaps));
    if (unevenness > 3) break;
    const bool is_overdue = all.back().seconds - steps.front().seconds > 1.5 * std::ranges::max(gaps);
    // The floor of any noise is a staircase too.
    const bool are_plain = std::ranges::min(sizes) > 4 * largest_fall(all.subspan(oldest.before));
    if (is_overdue || (count == 3 && unevenness > 1.35) || !are_plain) continue;
    const Trend trend{oldest.before, gain, (gain - oldest.bytes) / (steps.front().seconds - oldest.seconds), true};
    if (!has_ebbed_before(all, trend) && !may_be_wandering(all, trend)) found = trend;
  }
  return found;
}

std::optional<double> find_unbroken_rise(Samples samples) {
  constexpr std::size_t kThirds = 3;
  if (samples.size() <= kThirds) return std::nullopt;
  if (const auto rate = find_steady_rise(samples)) return rate;
  const std::vector<double> slopes = slopes_between_parts(samples, kThirds);
  if (slopes.size() + 1 != kThirds) return std::nullopt;
  const double rate = (slopes[0] + slopes[1]) / 2;
  const bool rises = std::ranges::min(slopes) > rate / 4 && rate > 0 &&
                     rate * duration_of(samples) >= 2 * largest_fall(samples) && !has_paused(samples, rate);
  return rises ? std::optional(rate) : std::nullopt;
}

}  // namespace

std::optional<Trend> find_growth(Samples samples, double least_gain) {
  if (samples.size() < kFewestSamples) return std::nullopt;
  if (const auto steady = find_steady_growth(samples, least_gain))
    return find_lasting_growth(samples, least_gain, kOutpaced * steady->per_second).value_or(*steady);
  if (auto steps = find_stepwise_growth(samples, 4 * least_gain)) return steps;
  return find_lasting_growth(samples, least_gain, 0);
}

std::optional<Trend> find_sparse_growth(Samples samples, double least_gain) {
  constexpr std::size_t kFewest = 3;
  if (samples.size() < kFewest) return std::nullopt;
  // Fewer samples must agree more closely.
  const double most_ratio = samples.size() == kFewest ? 1.25 : 2;
  std::size_t first = samples.size() - 1;
  for (double least = HUGE_VAL, most = 0; first > 0; --first) {
    const double slope = slope_between(samples[first - 1], samples[first]);
    least = std::min(least, slope);
    most = std::max(most, slope);
    if (least <= 0 || most > most_ratio * least) break;
  }
  if (samples.size() - first < std::min(samples.size(), kFewestSamples)) return std::nullopt;
  const Trend trend{first, samples.back().bytes - samples[first].bytes, slope_between(samples[first], samples.back())};
  const double earlier_high = std::ranges::max(samples.first(first + 1), {}, &Sample::bytes).bytes;
  const bool is_new = samples.back().bytes - earlier_high > trend.gain / 2;
  return trend.gain >= least_gain && is_new && !is_levelling_off(samples, trend) ? std::optional(trend) : std::nullopt;
}

std::optional<double> find_rise(Samples samples) {
  if (const auto rate = find_unbroken_rise(samples); rate || samples.size() < 2) return rate;
  // A trace's last census can hold up its last snapshot for so long that parts of the span are empty.
  const Samples earlier = samples.first(samples.size() - 1);
  if (duration_of(samples.last(2)) < duration_of(samples) / 3) return std::nullopt;
  const auto rate = find_unbroken_rise(earlier);
  return rate && slope_between(earlier.back(), samples.back()) > *rate / 2 ? rate : std::nullopt;
}

std::optional<double> find_steady_rise(Samples samples) {
  const auto pace = steady_pace(samples);
  return pace ? std::optional(pace->per_second) : std::nullopt;
}

std::optional<double> find_fall(Samples samples) {
  if (!std::ranges::is_sorted(samples, std::greater(), &Sample::bytes)) return std::nullopt;
  const double rate = -slope_between(samples.front(), samples.back());
  return rate > 0 ? std::optional(rate) : std::nullopt;
}

Duration time_to_fill(double room, double per_second) {
  constexpr double kCentury = 3e9;
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(std::min(room / per_second, kCentury)));
}

std::optional<double> per_step(Samples samples, double per_second) {
  // Where the pace of steps varies, the bytes follow the steps more closely than they do the time.
  std::vector<double> slopes;
  const std::size_t half = samples.size() / 2;
  for (std::size_t index = 0; index + half < samples.size(); ++index) {
    const double steps = samples[index + half].steps - samples[index].steps;
    if (steps > 0) slopes.push_back((samples[index + half].bytes - samples[index].bytes) / steps);
  }
  if (slopes.empty()) return std::nullopt;
  std::ranges::sort(slopes);
  const double median = slopes[slopes.size() / 2];
  return median > 0 ? median
                    : per_second * duration_of(samples) / std::max(samples.back().steps - samples.front().steps, 1.0);
}

}  // namespace livebytes
