#include "sources/accounts/low_watcher.h"

#include <random>

#include "process/process_meter.h"

namespace livebytes {
namespace {

constexpr int kLooksAnInterval = 20;
constexpr Duration kLeastPause = std::chrono::milliseconds(5);
constexpr Duration kLongestPause = std::chrono::milliseconds(250);
// It pauses for this many times the CPU time of a round, so it takes half a percent of a core at most.
constexpr int kPauseForWork = 200;

std::optional<Levels> read_levels(const LowWatcher::Place& place) {
  if (const auto* folder = std::get_if<CgroupFolder>(&place)) {
    const auto cgroup = read_cgroup(*folder);
    return cgroup ? std::optional(levels_of(*cgroup)) : std::nullopt;
  }
  Process process;
  return measure_memory(std::get<int>(place), process) ? std::optional(levels_of(process)) : std::nullopt;
}

}  // namespace

LowWatcher::LowWatcher(Duration interval) {
  const SignalsBlocked blocked;
  thread_ = std::thread(&LowWatcher::run, this, interval);
}

LowWatcher::~LowWatcher() {
  stop_.notify();
  thread_.join();
}

LowWatcher::Watches LowWatcher::replace(Watches watches) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(watches_, std::move(watches));
}

void LowWatcher::look_at_each() {
  std::vector<std::pair<Owner, Place>> places;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [owner, watch] : watches_) places.emplace_back(owner, watch.place);
  }
  for (const auto& [owner, place] : places) {
    const std::optional<Levels> levels = read_levels(place);
    const std::scoped_lock lock(mutex_);
    if (const auto watch = watches_.find(owner); levels && watch != watches_.end())
      keep_lower(watch->second.lows, *levels);
  }
}

void LowWatcher::run(Duration interval) {
  // At random, so as not to fall in step with the program either.
  std::minstd_rand random(std::random_device{}());
  std::uniform_real_distribution<double> spread(0.5, 1.5);
  while (!stop_.take()) {
    const Duration before = thread_cpu_time();
    look_at_each();
    const Duration pause = std::max(std::clamp(interval / kLooksAnInterval, kLeastPause, kLongestPause),
                                    (thread_cpu_time() - before) * kPauseForWork);
    wait_readable({stop_.fd()}, monotonic_now() + std::chrono::duration_cast<Duration>(pause * spread(random)));
  }
}

}  // namespace livebytes
