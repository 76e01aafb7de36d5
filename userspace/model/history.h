// How a trace's figures changed over time, thinned to a bounded number of evenly spread points.
#pragma once

#include <span>
#include <unordered_map>

#include "model/snapshot.h"

namespace livebytes {

class History {
 public:
  static constexpr std::size_t kMostPoints = 128;

  struct ProcessSample {
    ProcessId id{};
    std::uint64_t rss_bytes = 0;
    std::uint64_t anonymous_bytes = 0;
    std::uint64_t steps = 0;
    bool running = true;
  };

  struct Point {
    Duration time{};                       // from the start of the trace
    std::vector<ProcessSample> processes;  // ordered by id
  };

  struct Change {
    std::uint32_t point = 0;  // from this one on, the stack held:
    std::uint64_t live_bytes = 0;
  };

  struct Series {
    Stack stack;                  // as it was last seen
    std::vector<Change> changes;  // it held nothing before the first

    [[nodiscard]] std::uint64_t bytes_at(std::size_t point) const;
  };

  History() = default;
  // From figures that are already thinned.
  History(std::vector<Point> points, std::unordered_map<StackId, Series> series)
      : points_(std::move(points)), series_(std::move(series)) {}

  // The last point is always the last snapshot. What a snapshot no longer has a process for is forgotten.
  void add(const Snapshot& snapshot);
  void forget_before(Duration time);

  [[nodiscard]] const std::vector<Point>& points() const { return points_; }
  // Only of stacks that held something at some point.
  [[nodiscard]] const std::unordered_map<StackId, Series>& series() const { return series_; }

  // The last few of each process, oldest first.
  [[nodiscard]] const std::unordered_map<ProcessId, std::vector<Window>>& windows() const { return windows_; }

 private:
  void keep_points(const std::vector<std::uint32_t>& kept);

  std::vector<Point> points_;
  std::unordered_map<StackId, Series> series_;
  std::unordered_map<ProcessId, std::vector<Window>> windows_;
  Duration spacing_{};  // the least time between points, but for the last
};

}  // namespace livebytes
