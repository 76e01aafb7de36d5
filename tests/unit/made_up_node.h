// Snapshots of many processes, with findings and warnings, for the tests of what people read.
#pragma once

#include <fmt/core.h>

#include <random>

#include "analysis/past_processes.h"
#include "model/history.h"
#include "snapshot_builder.h"

namespace livebytes::test {

// The newest process gets a row and a verdict on it.
inline Finding& add_leak(Snapshot& snapshot, const std::string& function, double per_second) {
  const Frames stack{frame(function, "leak.cpp", 7), frame("main")};
  add_stack(snapshot, 1 << 20, 10, stack);
  return snapshot.findings.emplace_back(Finding{.kind = FindingKind::kGrowth,
                                                .owner = snapshot.processes.back().id,
                                                .message = function + " keeps growing",
                                                .stacks = {{"allocated", {stack}}},
                                                .part = "anonymous",
                                                .view = View::kHeap,
                                                .bytes_per_second = per_second});
}

// Gives it a past in which nothing was allocated, and works out what a session would.
inline Snapshot finished(Snapshot snapshot) {
  mark_past_processes(snapshot);
  sort_by_size(snapshot.stacks);
  History history;
  history.add({.processes = snapshot.processes});
  history.add(snapshot);
  snapshot.history = std::make_shared<History>(std::move(history));
  return snapshot;
}

inline std::string random_words(std::mt19937_64& random, std::size_t most) {
  const std::array<std::string, 6> words{"a ", "growing ", "日本語 ", std::string(90, 'x'), kHostileName, "'$(id)' "};
  std::string text = "w";
  for (std::size_t count = random() % most; count > 0; --count) text += words.at(random() % words.size());
  return text;
}

inline Snapshot random_node(std::mt19937_64& random) {
  Snapshot node{.elapsed = std::chrono::seconds(12), .views = {View::kHeap, View::kResident, View::kObjects}};
  const auto random_frames = [&] {
    Frames made;
    for (auto count = random() % 12; count > 0; --count)
      made.push_back(frame(random_words(random, 3), "a.cpp", random() % 9));
    return made;
  };
  for (auto processes = random() % 40; processes > 0; --processes) {
    Process& process = add_process(node, static_cast<int>(100 + processes), random_words(random, 2).substr(0, 15));
    if (random() % 4 == 0) process.exit = Exit{.code = 0};
    if (random() % 3 == 0) process.warnings.push_back({random_words(random, 12), random_words(random, 6)});
    for (auto rows = random() % 6; rows > 0; --rows)
      add_stack(node, random() % (1 << 30), 1 + random() % 100, random_frames()).view = node.views.at(random() % 3);
    if (random() % 2 == 0) continue;
    Finding& finding = add_leak(node, random_words(random, 3), static_cast<double>(random() % 1'000'000));
    finding.kind = static_cast<FindingKind>(random() % static_cast<std::size_t>(FindingKind::kCount));
    finding.message = random_words(random, 20);
    if (!is_verdict(finding.kind)) finding.stacks["freed"] = finding.stacks["at"] = {random_frames()};
  }
  return finished(std::move(node));
}

}  // namespace livebytes::test
