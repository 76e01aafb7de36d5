#include "exporters/pprof/pprof.h"

#include <fmt/core.h>

#include <set>

#include "exporters/pprof/store_profile.h"

namespace livebytes {
namespace {

std::vector<std::string> comments_on(const Snapshot& snapshot, View view) {
  std::vector<std::string> comments{fmt::format("livebytes, view {}", name_of(view))};
  if (std::ranges::any_of(snapshot.stacks, [&](const Stack& stack) { return stack.view == view && stack.estimated; }))
    comments.emplace_back("estimated: figures are scaled up from samples");
  const Lost& lost = snapshot.lost;
  if (lost.blocks > 0 || lost.stacks > 0 || lost.events > 0)
    comments.push_back(fmt::format("lost: {} blocks, {} stacks, {} events", lost.blocks, lost.stacks, lost.events));
  std::set<std::string> caveats;
  const auto add_warnings = [&](const std::vector<Warning>& warnings) {
    for (const Warning& warning : warnings) {
      caveats.insert("warning: " + warning.message + (warning.remedy.empty() ? "" : "; ") + warning.remedy);
    }
  };
  add_warnings(snapshot.warnings);
  for (const Process& process : snapshot.processes) {
    add_warnings(process.warnings);
    if (!process.seen_from_start && view != View::kGo)
      caveats.insert("allocations made before the probes were in place were not seen");
  }
  comments.insert(comments.end(), caveats.begin(), caveats.end());
  return comments;
}

}  // namespace

ProfileSample sample_of(const Snapshot& snapshot, const Stack& stack) {
  return {.stack = &stack,
          .allocated = {stack.allocated_bytes, stack.allocated_count},
          .live = snapshot.holds_now(stack) ? Amount{stack.live_bytes, stack.live_count} : Amount()};
}

void write_pprof(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  std::vector<ProfileSample> samples;
  for (const Stack& stack : snapshot.stacks) {
    if (stack.view == options.view) samples.push_back(sample_of(snapshot, stack));
  }
  const ProfileHeader header{options.view, comments_on(snapshot, options.view)};
  if (options.live_interval) {
    // A sum of totals falls when a stack leaves it. Alloy would send that on as a negative change, for which Pyroscope
    // drops the whole sample.
    write_store_profile(snapshot, header, std::move(samples), /*sums_allocated=*/false, sink);
  } else {
    write_profile(snapshot, header, samples, sink);
  }
}

}  // namespace livebytes
