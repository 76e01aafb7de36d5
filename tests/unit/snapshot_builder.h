// Builds small snapshots for tests.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "exporters/files/formats.h"
#include "exporters/flame/folded.h"
#include "exporters/html/html.h"
#include "exporters/json/json.h"
#include "exporters/pprof/pprof.h"

namespace livebytes::test {

// Breaks JSON, folded stacks, labels and terminals unless it is escaped.
inline constexpr const char* kHostileName = "a\"b\\c;d\n\x1b[2J\xff";

inline FrameRef frame(std::string function, std::string file = "", std::uint32_t line = 0, bool inlined = false) {
  static const auto kModule = std::make_shared<const Module>(Module{"server", "/opt/server", "abcd"});
  return std::make_shared<Frame>(Frame{.function = std::move(function),
                                       .file = std::move(file),
                                       .line = line,
                                       .module = kModule,
                                       .address = 0x1234,
                                       .inlined = inlined});
}

inline Frames frames(const std::vector<std::string>& functions) {
  Frames made;
  for (const std::string& function : functions) made.push_back(frame(function));
  return made;
}

inline Process& add_process(Snapshot& snapshot, int pid, std::string comm) {
  snapshot.processes.push_back({.id = static_cast<ProcessId>(snapshot.processes.size() + 1),
                                .pid = pid,
                                .comm = std::move(comm),
                                .rss_bytes = 9 << 20,
                                .seen_from_start = true});
  return snapshot.processes.back();
}

// Adds to the newest process a stack that has freed half of what it allocated. Add the largest first.
inline Stack& add_stack(Snapshot& snapshot, std::uint64_t bytes, std::uint64_t blocks, Frames stack_frames) {
  snapshot.stacks.push_back({.id = static_cast<StackId>(snapshot.stacks.size() + 1),
                             .owner = snapshot.processes.back().id,
                             .live_bytes = bytes,
                             .live_count = blocks,
                             .allocated_bytes = 2 * bytes,
                             .allocated_count = 2 * blocks,
                             .frames = std::make_shared<Frames>(std::move(stack_frames))});
  return snapshot.stacks.back();
}

// Twelve seconds into a trace of "server", pid 4242.
inline Snapshot server_snapshot() {
  Snapshot snapshot{.started = std::chrono::system_clock::time_point(std::chrono::milliseconds(1'700'000'000'250)),
                    .elapsed = std::chrono::seconds(12),
                    .views = {View::kHeap}};
  add_process(snapshot, 4242, "server");
  return snapshot;
}

// An empty folder that lasts as long as this does.
struct ScratchFolder {
  ScratchFolder() { EXPECT_NE(mkdtemp(path.data()), nullptr); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::string path = testing::TempDir() + "livebytes-XXXXXX";
};

inline std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

inline testing::AssertionResult contains(std::string_view text, std::string_view part) {
  if (occurrences(text, part) > 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "missing: " << part << "\nin:\n" << text;
}

inline std::string to_folded(const Snapshot& snapshot, View view) {
  return write_to_string(write_folded, snapshot, {.view = view});
}
inline std::string to_json(const Snapshot& snapshot) { return write_to_string(write_json, snapshot); }
inline std::string to_html(const Snapshot& snapshot, const ExportOptions& options) {
  return write_to_string(write_html, snapshot, options);
}
inline std::string to_pprof(const Snapshot& snapshot, View view) {
  return write_to_string(write_pprof, snapshot, {.view = view});
}

}  // namespace livebytes::test
