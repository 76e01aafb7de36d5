// How fast a figure grows, from the few and uneven moments at which censuses have measured it.
#pragma once

#include <vector>

#include "base/clock.h"
#include "verdicts/trend.h"

namespace livebytes {

class Pace {
 public:
  struct Rise {
    double per_second = 0;
    Duration since{};
    std::size_t censuses = 0;  // the latest, which it rests on
  };

  void add(Duration time, std::uint64_t bytes);

  // Set if it has risen evenly up to now. That takes three censuses, or four if it was level before.
  [[nodiscard]] std::optional<Rise> rise() const;
  // Its mean rate over the last four censuses if it rose at each, however unevenly; or else zero.
  [[nodiscard]] double unbroken_rate() const;
  // Over the last three censuses.
  [[nodiscard]] bool is_level() const;
  // Whether this figure varied far too little, over the same censuses, for a part of it to have risen so.
  [[nodiscard]] bool belies(const Rise& rise) const;
  // In the last interval, which may be chance.
  [[nodiscard]] double last_gain() const;

 private:
  std::vector<Sample> samples_;
};

}  // namespace livebytes
