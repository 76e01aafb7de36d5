// How a trace's figures changed over time, thinned to a bounded number of evenly spread points.
#pragma once

#include <span>
#include <unordered_map>

#include "model/snapshot.h"

namespace livebytes {

class History {
 public:
  static constexpr std::size_t kMostPoints = 128;

  struct OwnerSample {
    Owner owner;
    std::uint64_t total_bytes = 0;  // a process's RSS, or a cgroup's usage
    std::uint64_t anonymous_bytes = 0;
    std::uint64_t steps = 0;
    bool running = true;
    std::uint64_t writable_bytes = 0;
  };
  static OwnerSample sample_of(const Process& process) {
    return {process.id,    process.rss_bytes, process.anonymous_bytes,
            process.steps, !process.exit,     process.writable_bytes};
  }
  static OwnerSample sample_of(const Cgroup& cgroup) { return {cgroup.id, cgroup.usage_bytes}; }

  struct Point {
    Duration time{};                  // from the start of the trace
    std::vector<OwnerSample> owners;  // in order
  };
  struct Change {
    std::uint32_t point = 0;  // from this one on, the stack held:
    std::uint64_t live_bytes = 0;
  };

  struct Series {
    Stack stack;                  // as it was last seen
    std::vector<Change> changes;  // it held nothing before the first

    [[nodiscard]] std::uint64_t bytes_at(std::size_t point) const;
    // For the last point that it has a change at, or a later one.
    void record(std::uint32_t point, std::uint64_t bytes);
  };

  History() = default;
  // From figures that are already thinned.
  History(std::vector<Point> points, std::unordered_map<StackId, Series> series)
      : points_(std::move(points)), series_(std::move(series)) {}

  // The last point is always the last snapshot. What a snapshot no longer has an owner for is forgotten.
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
