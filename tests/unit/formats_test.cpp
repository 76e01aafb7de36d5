// The JSON, folded and pprof outputs, read back.
#include "exporters/files/formats.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/unit/protobuf.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

using nlohmann::json;

Snapshot cache_snapshot() {
  Snapshot snapshot = server_snapshot();
  const FrameRef main = frame("main", "main.cpp", 40);
  add_stack(snapshot, 4096000, 1000,
            {frame("grow(int)", "cache.h", 3, true), frame("Cache::remember(int)", "cache.cpp", 12), main})
      .age = std::chrono::milliseconds(1500);
  add_stack(snapshot, 64, 2, {frame("")}).complete = false;
  add_stack(snapshot, 0, 0, {frame("temporary"), main}).allocated_bytes = 500;
  return snapshot;
}

TEST(Json, AStackHasEveryDocumentedField) {
  const json stacks = json::parse(to_json(cache_snapshot()))["stacks"];
  ASSERT_EQ(stacks.size(), 2U);
  EXPECT_EQ(stacks[1], json::parse(R"({
    "pid": 4242, "process_id": 1, "view": "heap", "live_bytes": 64, "live_count": 2, "allocated_bytes": 128,
    "allocated_count": 4, "age_seconds": null, "device": null, "bytes_per_step": null,
    "copy_on_write": false, "estimated": false, "complete": false,
    "frames": [{"kind": "native", "function": null, "file": null, "line": null, "module": "server",
                "address": "0x1234", "inlined": false}]})"));
  EXPECT_EQ(stacks[0]["age_seconds"], 1.5);
  EXPECT_EQ(stacks[0]["frames"][0]["inlined"], true);
  EXPECT_EQ(stacks[0]["frames"][1]["function"], "Cache::remember(int)");
  EXPECT_EQ(stacks[0]["frames"][1]["line"], 12);
}

TEST(Json, TheTraceHasEveryDocumentedField) {
  Snapshot snapshot = server_snapshot();
  snapshot.processes[0].exit = Exit{.signal = 11};
  snapshot.lost = {1, 2, 3};
  snapshot.warnings = {{"full", "enlarge"}};
  snapshot.findings = {
      {.kind = FindingKind::kDoubleFree, .owner = ProcessId{1}, .message = "twice", .stacks = {{"at", {}}}}};
  EXPECT_EQ(json::parse(to_json(snapshot)), json::parse(R"({
    "format_version": 1, "started": "2023-11-14T22:13:20.250Z", "elapsed_seconds": 12, "sample_bytes": 0,
    "views": ["heap"], "lost": {"blocks": 1, "stacks": 2, "events": 3},
    "warnings": [{"message": "full", "remedy": "enlarge"}], "stacks": [], "windows": [],
    "cgroups": [], "too_short_to_judge": false,
    "processes": [{"id": 1, "pid": 4242, "comm": "server", "rss_bytes": 9437184,
                   "container": null, "pod_uid": null, "rank": null,
                   "exit": {"code": null, "signal": 11, "oom_killed": false}, "seen_since_seconds": 0,
                   "seen_from_start": true, "probed_calls": 0, "calls_per_second": 0, "slowdown": 0,
                   "steps": 0, "warnings": [], "memory_limit_bytes": null, "mode": "continuous",
                   "allocator": null, "managed_heap": null, "census_age_seconds": null, "cgroup": null,
                   "usage_bytes": 9437184, "swapped_bytes": 0,
                   "mappings": null, "mappings_limit": null, "mappings_as_of_seconds": null,
                   "parts": {"anonymous": 0, "shared": 0, "cache": 0, "kernel": 0, "socket": 0, "other": 9437184},
                   "rss_account": {"live_heap": 0, "held_by_allocator": 0, "mappings": 0, "files_and_shared": 0,
                                   "before_attach": 0, "unexplained": 0, "managed_heap": 0, "metaspace": 0}}],
    "findings": [{"kind": "double_free", "pid": 4242, "process_id": 1, "message": "twice", "code": null,
                  "code_name": null, "count": 1, "first": false, "recent_calls": [], "view": null,
                  "bytes": null, "bytes_per_second": null, "bytes_per_step": null, "seconds_to_limit": null,
                  "basis": null, "part": null, "share": null, "cause": null, "type": null, "holder": null,
                  "stacks": {"at": []}, "moments": {"at": {"tid": null, "time_seconds": null}}}]})"));
}

TEST(Json, HostileNamesStayText) {
  Snapshot snapshot = server_snapshot();
  add_process(snapshot, 7, kHostileName).warnings = {{kHostileName, kHostileName}};
  add_stack(snapshot, 0, 1, {frame(kHostileName, kHostileName)});
  const json parsed = json::parse(to_json(snapshot));
  EXPECT_EQ(parsed["processes"][1]["comm"], printable(kHostileName));
  EXPECT_EQ(parsed["stacks"][0]["frames"][0]["function"], printable(kHostileName));
}

TEST(Folded, ListsLiveStacksRootFirst) {
  EXPECT_EQ(to_folded(cache_snapshot(), View::kHeap),
            "main;Cache::remember;grow 4096000\n[incomplete];server+0x1234 64\n");
}

TEST(Folded, OneEstimateMarksTheWholeGraph) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 9, 1, frames({"main"})).estimated = true;
  add_stack(snapshot, 8, 1, {});
  EXPECT_EQ(to_folded(snapshot, View::kHeap), "[estimated];main 9\n[estimated];[stack lost] 8\n");
}

TEST(Folded, AHostileNameStaysOneFrame) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 9, 1, frames({kHostileName, "main"}));
  EXPECT_EQ(to_folded(snapshot, View::kHeap), "main;a\"b\\c:d\\x0a\\x1b[2J\\xff 9\n");
}

Message profile_of(const Snapshot& snapshot) { return Message(gunzip(to_pprof(snapshot, View::kHeap))); }

// "(function:line ...)" for each location, then the values.
std::string describe_sample(const Message& profile, std::size_t index) {
  const Message sample(profile.parts.at(2).at(index));
  std::string text;
  for (const std::uint64_t id : sample.packed(1)) {
    const Message location = profile.with_id(4, id);
    text += "(";
    for (const std::string& part : location.parts.at(4)) {
      const Message line(part);
      text +=
          string_at(profile, profile.with_id(5, line.number(1)).number(2)) + ":" + std::to_string(line.number(2)) + " ";
    }
    text.back() = ')';
  }
  for (const std::uint64_t value : sample.packed(2)) text += " " + std::to_string(value);
  return text;
}

TEST(Pprof, FollowsGosHeapConventions) {
  const Message profile = profile_of(cache_snapshot());
  std::string types;
  for (const std::string& type : profile.parts.at(1)) {
    types += string_at(profile, Message(type).number(1)) + "/" + string_at(profile, Message(type).number(2)) + " ";
  }
  EXPECT_EQ(types, "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes ");
  EXPECT_EQ(string_at(profile, 0), "");
  EXPECT_EQ(profile.number(9), 1'700'000'012'250'000'000U);
  EXPECT_FALSE(profile.numbers.contains(10));
  EXPECT_EQ(string_at(profile, profile.with_id(3, 1).number(5)), "/opt/server");
}

TEST(Pprof, HoldsEveryStackWithInlinedFramesInOneLocation) {
  const Message profile = profile_of(cache_snapshot());
  EXPECT_EQ(describe_sample(profile, 0), "(grow:3 Cache::remember:12)(main:40) 2000 8192000 1000 4096000");
  EXPECT_EQ(describe_sample(profile, 1), "(server+0x1234:0)([incomplete]:0) 4 128 2 64");
  EXPECT_EQ(describe_sample(profile, 2), "(temporary:0)(main:40) 0 500 0 0");
  EXPECT_EQ(profile.parts.at(4).size(), 5U);
}

TEST(Pprof, CommentsTellOfEstimatesAndLosses) {
  Snapshot snapshot = cache_snapshot();
  snapshot.sample_bytes = 4096;
  snapshot.stacks[0].estimated = true;
  snapshot.lost.blocks = 7;
  snapshot.warnings = {{kHostileName, "enlarge"}};
  const Message profile = profile_of(snapshot);
  std::string comments;
  for (const std::uint64_t index : profile.numbers.at(13)) comments += string_at(profile, index) + "\n";
  EXPECT_TRUE(contains(comments, "estimated"));
  EXPECT_TRUE(contains(comments, "lost: 7 blocks, 0 stacks, 0 events"));
  EXPECT_TRUE(contains(comments, printable(kHostileName) + "; enlarge"));
  EXPECT_EQ(profile.number(12), 4096U);
}

TEST(Pprof, AProfileOfManyBuffersKeepsItsTotal) {
  Snapshot snapshot = server_snapshot();
  for (int i = 0; i < 5000; ++i) add_stack(snapshot, 10, 1, {frame("f" + std::to_string(i))});
  const Message profile = profile_of(snapshot);
  std::uint64_t total = 0;
  for (const std::string& sample : profile.parts.at(2)) total += Message(sample).packed(2).at(3);
  EXPECT_EQ(total, 50'000U);
}

}  // namespace
}  // namespace livebytes::test
