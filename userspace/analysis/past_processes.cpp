#include "analysis/past_processes.h"

#include <algorithm>
#include <map>

namespace livebytes {
namespace {

constexpr Duration kLastMoments = std::chrono::seconds(1);

// For a snapshot in which every process has ended.
Duration fullest_last_moment(const Snapshot& snapshot, const auto& end_of) {
  Duration last{};
  for (const Process& process : snapshot.processes) last = std::max(last, end_of(process));
  // What begins at a time, and what ends just after it. Each process counts for a byte at least.
  std::map<Duration, std::pair<std::uint64_t, std::uint64_t>> steps;
  for (const Process& process : snapshot.processes) {
    if (last - end_of(process) > kLastMoments) continue;
    steps[std::min(process.seen_since, end_of(process))].first += process.rss_bytes + 1;
    steps[end_of(process)].second += process.rss_bytes + 1;
  }
  std::pair<std::uint64_t, Duration> fullest;
  std::uint64_t held = 0;
  for (const auto& [time, step] : steps) {
    held += step.first;
    if (step.second != 0) fullest = std::max(fullest, {held, time});
    held -= step.second;
  }
  return fullest.second;
}

// The moment is that of a process's peak, which lies before the snapshot's own.
void mark_at_peak(Snapshot& snapshot, const PeakTable& peak) {
  for (Process& process : snapshot.processes) {
    process.is_past = process.id != peak.process && process.exit &&
                      (process.ended_at.value_or(Duration()) < peak.time || process.seen_since > peak.time);
  }
}

}  // namespace

void mark_past_processes(Snapshot& snapshot) {
  if (snapshot.peak_of) return mark_at_peak(snapshot, *snapshot.peak_of);
  const auto runs = [](const Process& process) { return !process.exit; };
  if (std::ranges::any_of(snapshot.processes, runs)) {
    for (Process& process : snapshot.processes) process.is_past = !runs(process);
    return;
  }
  const auto end_of = [&](const Process& process) {
    return std::max(process.ended_at.value_or(snapshot.elapsed), Duration());
  };
  const Duration moment = fullest_last_moment(snapshot, end_of);
  for (Process& process : snapshot.processes)
    process.is_past = end_of(process) < moment || std::min(process.seen_since, end_of(process)) > moment;
}

}  // namespace livebytes
