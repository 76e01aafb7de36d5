// The blocks that outlasted a process's windows, for as long as they seem to live.
#pragma once

#include <deque>

#include "inference/births.h"

namespace livebytes {

enum class GroupId : std::uint64_t {};

struct Observation : Birth {
  // Cleared once another block is seen with the same hash, as it then tells nothing.
  bool has_own_whole = true, has_own_data = true;
  bool looks_like_anothers = false;  // a block of another maker has had the same whole hash
  bool is_replaced = false;          // a later one has been seen at its address
  // Of the last census that found it to be the same block.
  std::optional<Duration> confirmed_at;
  GroupId group{};
  int confirmations = 0;

  [[nodiscard]] bool is_surely(const lb_fingerprint& now) const {
    return fingerprint &&
           ((has_own_whole && now.whole == fingerprint->whole) || (has_own_data && now.data == fingerprint->data));
  }
};

class Observations {
 public:
  void add(WindowBirths window);

  // Gives `stays` those that were born before `time`, in order of address, and keeps those for which it returns true.
  void review(Duration time, const std::function<bool(Observation&)>& stays);

  [[nodiscard]] const std::vector<Observation>& all() const { return all_; }
  // The last few dozen, oldest first.
  [[nodiscard]] const std::deque<WindowFigures>& windows() const { return windows_; }

 private:
  void compare();
  void thin();

  std::vector<Observation> all_;
  std::deque<WindowFigures> windows_;
};

}  // namespace livebytes
