#include "analysis/difference.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/builds.h"
#include "base/text.h"
#include "model/history.h"
#include "model/language.h"

namespace livebytes {
namespace {

constexpr ProcessId kAllProcesses{1};

// The name of a frame's code that outlasts a rebuild. A frame with no name has only its address, so its module stands
// for it.
std::string lasting_name(const Frame& frame) {
  if (is_managed(frame)) return fmt::format("{}:{}", base_name(frame.file), frame.function);
  if (frame.function.empty()) return "?" + (frame.module ? frame.module->name : "");
  return frame.function.substr(0, frame.function.find(" [clone "));
}

// Where stacks that differ in a line are summed, to show either line would blame it for the other's bytes.
void drop_differing_lines(Stack& sum, const Frames& other) {
  const auto has_one_line = [](const FrameRef& a, const FrameRef& b) { return a->line == 0 || a->line == b->line; };
  if (std::ranges::equal(*sum.frames, other, has_one_line)) return;
  Frames frames = *sum.frames;
  for (std::size_t index = 0; index < frames.size(); ++index) {
    if (has_one_line(frames[index], other.at(index))) continue;
    Frame without_line = *frames[index];
    without_line.line = 0;
    frames[index] = std::make_shared<Frame>(std::move(without_line));
  }
  sum.frames = std::make_shared<Frames>(std::move(frames));
}

class StackMatcher {
 public:
  explicit StackMatcher(Builds builds) : builds_(std::move(builds)) {}

  StackChange& match(const Stack& stack) {
    // Devices and copied pages are summed, as processes are.
    Labels labels = general_labels(stack.labels);
    std::u32string key{number_for(with_labels(std::string(name_of(stack.view)), labels))};
    for (const FrameRef& frame : *stack.frames) {
      const auto [entry, is_new] = frames_.try_emplace(frame.get());
      if (is_new) entry->second = number_for(name_for(*frame));
      key += entry->second;
    }
    const auto [entry, is_new] = places_.try_emplace(std::move(key), changes_.size());
    if (is_new) {
      changes_.push_back({{.id = StackId{changes_.size() + 1},
                           .owner = kAllProcesses,
                           .view = stack.view,
                           .complete = stack.complete,
                           .frames = stack.frames,
                           .labels = std::move(labels)}});
    }
    changes_[entry->second].stack.estimated |= stack.estimated;
    return changes_[entry->second];
  }

  std::vector<StackChange> take() { return std::move(changes_); }

 private:
  [[nodiscard]] std::string name_for(const Frame& frame) const {
    const std::uint64_t place = frame.line != 0 || !frame.module ? frame.line : frame.address;
    return builds_.is_same(frame) ? fmt::format("{}@{}", lasting_name(frame), place) : lasting_name(frame);
  }
  char32_t number_for(std::string name) { return names_.try_emplace(std::move(name), names_.size()).first->second; }

  Builds builds_;
  std::unordered_map<const Frame*, char32_t> frames_;
  std::unordered_map<std::string, char32_t> names_;
  std::unordered_map<std::u32string, std::size_t> places_;
  std::vector<StackChange> changes_;
};

Process sum_of_processes(const Snapshot& snapshot) {
  Process sum{.id = kAllProcesses, .comm = "all processes", .seen_from_start = true};
  for (const Process& process : snapshot.processes) {
    if (process.is_past) continue;
    sum.rss_bytes += process.rss_bytes;
    sum.anonymous_bytes += process.anonymous_bytes;
  }
  sum.account[AccountPart::kUnexplained] = sum.rss_bytes;
  return sum;
}

Snapshot as_two_points(const Snapshot& before, const Snapshot& after, const std::vector<StackChange>& changes) {
  Snapshot both{.started = after.started,
                .elapsed = std::max(after.elapsed, before.elapsed + std::chrono::milliseconds(1)),
                .sample_bytes = std::max(before.sample_bytes, after.sample_bytes),
                .processes = {sum_of_processes(after)}};
  ViewSet views;
  std::vector<History::Point> points;
  for (const Snapshot* side : {&before, &after}) {
    const Process sum = sum_of_processes(*side);
    points.push_back({points.empty() ? before.elapsed : both.elapsed, {History::sample_of(sum)}});
    views.insert(side->views.begin(), side->views.end());
    for (const Warning& warning : side->warnings) add_once(both.warnings, warning);
    for (const std::string& phrase : side->selection) add_once(both.selection, phrase);
  }
  both.views.assign(views.begin(), views.end());
  for (const View view : both.views) {
    if (std::count(before.views.begin(), before.views.end(), view) ==
        std::count(after.views.begin(), after.views.end(), view))
      continue;
    both.warnings.push_back(
        {fmt::format("only one side traced the {} view, so all of it shows as change", name_of(view)),
         "record both with the same --view"});
  }
  std::unordered_map<StackId, History::Series> all;
  for (const StackChange& change : changes) {
    both.stacks.push_back(change.stack);
    History::Series& series = all[change.stack.id] = {change.stack};
    if (change.bytes_before != 0) series.changes.push_back({0, change.bytes_before});
    if (change.bytes() != 0) series.changes.push_back({1, change.stack.live_bytes});
  }
  sort_by_size(both.stacks);
  both.history = std::make_shared<History>(std::move(points), std::move(all));
  return both;
}

}  // namespace

Difference compare_snapshots(const Snapshot& before, const Snapshot& after) {
  StackMatcher matcher(Builds(before, after));
  // The later side goes first, so that the lines shown are its own.
  for (const Stack& stack : after.stacks) {
    if (!after.holds_now(stack)) continue;
    Stack& sum = matcher.match(stack).stack;
    drop_differing_lines(sum, *stack.frames);
    sum.live_bytes += stack.live_bytes;
    sum.live_count += stack.live_count;
    sum.allocated_bytes += stack.allocated_bytes;
    sum.allocated_count += stack.allocated_count;
  }
  for (const Stack& stack : before.stacks) {
    if (!before.holds_now(stack)) continue;
    StackChange& change = matcher.match(stack);
    if (!holds_memory(change.stack)) drop_differing_lines(change.stack, *stack.frames);
    change.bytes_before += stack.live_bytes;
    change.count_before += stack.live_count;
  }
  Difference difference{matcher.take()};
  std::stable_sort(difference.changes.begin(), difference.changes.end(),
                   [](const StackChange& a, const StackChange& b) { return a.magnitude() > b.magnitude(); });
  difference.snapshot = as_two_points(before, after, difference.changes);
  return difference;
}

}  // namespace livebytes
