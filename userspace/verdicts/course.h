// One owner's part of the history, as series of samples that share their times.
#pragma once

#include <functional>
#include <vector>

#include "model/history.h"
#include "verdicts/trend.h"

namespace livebytes {

class Course {
 public:
  // It ends at the last point at which the owner ran. The history must outlive it.
  Course(const History& history, const Owner& owner, const Levels& now);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  // The same course as it stood when it had so many samples.
  [[nodiscard]] Course first(std::size_t count) const;
  [[nodiscard]] Course where(const std::function<bool(std::size_t)>& is_kept) const;
  // The samples that tell of a managed heap, with only what lies outside it as anonymous memory.
  [[nodiscard]] Course outside_managed_heap() const;
  // How many samples were taken up to that time.
  [[nodiscard]] std::size_t count_until(Duration time) const;
  // The first of the samples since which the allocators have had probes without a break.
  [[nodiscard]] std::size_t probed_from(Duration seen_since) const;

  // Each is the least until the next, so a sawtooth reads as level however its period falls among the snapshots.
  [[nodiscard]] std::vector<Sample> lows(Level level) const;
  [[nodiscard]] std::vector<Sample> blank_samples() const;
  [[nodiscard]] std::vector<Sample> sum(std::span<const History::Series* const> rows) const;

  [[nodiscard]] const History::OwnerSample& at(std::size_t index) const { return *entries_[index].sample; }
  [[nodiscard]] std::uint32_t point_at(std::size_t index) const { return entries_[index].point; }
  [[nodiscard]] Duration last_time() const { return entries_.back().time; }
  [[nodiscard]] double seconds_at(std::size_t index) const { return to_seconds(entries_[index].time); }

  // These two are from that sample to the last.
  [[nodiscard]] double seconds_since(std::size_t first) const { return seconds_at(size() - 1) - seconds_at(first); }
  [[nodiscard]] double gain_since(std::size_t first, auto History::OwnerSample::*figure) const {
    return static_cast<double>(at(size() - 1).*figure) - static_cast<double>(at(first).*figure);
  }

 private:
  struct Entry {
    std::uint32_t point;
    Duration time;
    const History::OwnerSample* sample;
    Levels lows;
  };

  std::vector<Entry> entries_;
};

}  // namespace livebytes
