// How a trace's figures changed over time: at each of the last snapshots, and at evenly spread ones before them.
#pragma once

#include <span>
#include <unordered_map>

#include "model/snapshot.h"

namespace livebytes {

class History {
 public:
  // These are never thinned, so that a leak shows as quickly late in a trace as early.
  static constexpr std::size_t kRecentPoints = 48;
  static constexpr std::size_t kMostPoints = kRecentPoints + 96;

  // Decides which snapshots stay as points. It depends on their times alone, so a recording's reader can repeat it.
  class Thinner {
   public:
    // The positions among `times` that stay when one more is added. The last always does.
    std::vector<std::uint32_t> make_room(std::span<const Duration> times);

   private:
    Duration spacing_{};  // the least time between points that are not recent
  };

  struct OwnerSample {
    Owner owner;
    std::uint64_t total_bytes = 0;  // a process's RSS, or a cgroup's usage
    std::uint64_t anonymous_bytes = 0;
    std::uint64_t writable_bytes = 0;
    std::uint64_t heap_allocated_bytes = 0;
    std::uint64_t unknown_frees = 0;
    std::uint64_t unknown_device_frees = 0;
    std::uint64_t steps = 0;
    Levels lows;  // since the point before; or as they are now, if they were not watched
    std::shared_ptr<const ManagedLevels> managed;  // apart, as few processes have them
    std::uint32_t threads = 0;
    std::uint32_t mappings = 0;
    std::optional<Duration> mappings_as_of;
    bool watched = false;
    bool running = true;
    bool continuous = true;  // its allocators had probes
  };
  static OwnerSample sample_of(const Process& process);
  static OwnerSample sample_of(const Cgroup& cgroup);

  struct Point {
    Duration time{};                  // from the start of the trace
    std::vector<OwnerSample> owners;  // in order

    // Null if the owner was not there.
    [[nodiscard]] const OwnerSample* find(const Owner& owner) const;
    // For a point before this one that is dropped.
    void take_lows_of(const Point& earlier);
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
  Thinner thinner_;
};

}  // namespace livebytes
