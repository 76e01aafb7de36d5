// When the next census may begin, and whose it is. It touches nothing itself.
#pragma once

#include "model/owner.h"

namespace livebytes {

// Holds the whole tracer to a share of a core, by making censuses wait.
class CpuAllowance {
 public:
  CpuAllowance(double share, Duration now, Duration cpu_time) : share_(share), time_(now), cpu_time_(cpu_time) {}

  // `cpu_time` is the tracer's in all.
  void account(Duration now, Duration cpu_time);
  // For one that has just ended, before `account` is told of its time.
  void note_census(Duration cpu_time, Duration now) {
    last_census_ = cpu_time;
    last_census_end_ = now;
  }
  [[nodiscard]] bool allows_census() const;

 private:
  double share_;
  Duration time_, cpu_time_;
  Duration last_census_{}, last_census_end_{};
  double credit_seconds_ = 0;
};

// What is known of a process's need for a census.
struct CensusNeed {
  std::optional<Duration> last;       // when one began
  std::uint64_t anonymous_bytes = 0;  // then
  bool has_growing_blocks = false;
  bool awaits_labels = false;   // windows have seen blocks that only a census can place
  std::uint64_t rss_bytes = 0;  // as the last one began
};

struct CensusGaps {
  Duration least{};
  Duration if_level{};
};

// How much it is called for, which is the more the longer it has waited. Zero if it is not due.
double urgency_of(const Process& process, const CensusNeed& need, const CensusGaps& gaps, Duration now);

}  // namespace livebytes
