// The CSV, SVG, speedscope, Perfetto and HTML outputs, read back.
#include <nlohmann/json.hpp>
#include <sstream>

#include "exporters/csv/csv.h"
#include "exporters/flame/speedscope.h"
#include "exporters/flame/svg.h"
#include "exporters/perfetto/perfetto.h"
#include "model/history.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

using nlohmann::json;

std::string written(decltype(write_csv) write, const Snapshot& snapshot) {
  std::string text;
  write(snapshot, {}, [&](std::string_view bytes) { text += bytes; });
  return text;
}

json page_data(const Snapshot& snapshot, const ExportOptions& options = {}) {
  const std::string page = to_html(snapshot, options);
  const std::size_t start = page.find('>', page.find("id=\"data\"")) + 1;
  return json::parse(page.substr(start, page.find("</script>", start) - start));
}

std::vector<std::uint64_t> counter(const Snapshot& snapshot, const std::string& name) {
  std::vector<std::uint64_t> values;
  const json trace = json::parse(written(write_perfetto, snapshot));
  for (const json& event : trace["traceEvents"]) {
    if (event["ph"] == "C" && event["name"] == name) values.push_back(event["args"]["bytes"]);
  }
  return values;
}

TEST(GraphFormats, EveryFormatGivesTheSameTotal) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 9000, 1, frames({"map"})).view = View::kMapped;
  add_stack(snapshot, 4000, 4, frames({"malloc", "remember", "main"}));
  add_stack(snapshot, 300, 3, frames({"main"})).complete = false;
  add_stack(snapshot, 21, 1, {});
  add_stack(snapshot, 0, 0, frames({"freed"}));

  std::map<std::string, std::uint64_t> totals;
  std::string line;
  for (std::istringstream folded(to_folded(snapshot, View::kHeap)); std::getline(folded, line);) {
    totals["folded"] += std::stoull(line.substr(line.rfind(' ')));
  }
  for (std::istringstream csv(written(write_csv, snapshot)); std::getline(csv, line);) {
    if (line.starts_with("4242")) totals["csv"] += std::stoull(line.substr(line.find("\"\",") + 3));
  }
  const json whole = json::parse(to_json(snapshot));
  for (const json& stack : whole["stacks"])
    totals["json"] += stack["view"] == "heap" ? stack.value("live_bytes", 0) : 0;
  const json speedscope = json::parse(written(write_speedscope, snapshot));
  for (const json& weight : speedscope["profiles"][0]["weights"]) totals["speedscope"] += weight.get<std::uint64_t>();
  const std::string svg = written(write_svg, snapshot);
  totals["svg"] = std::stoull(svg.substr(svg.find("<title>all: ") + 12));
  totals["perfetto"] = counter(snapshot, "heap").back();
  totals["html"] = page_data(snapshot)["processes"][0]["views"]["heap"].back();

  EXPECT_EQ(totals.size(), 7U);
  for (const auto& [format, total] : totals) EXPECT_EQ(total, 4321U) << format;
}

TEST(GraphFormats, HostileNamesStayText) {
  Snapshot snapshot = server_snapshot();
  snapshot.processes[0].comm = "@</script>";
  snapshot.findings = {{.kind = FindingKind::kGrowth, .owner = ProcessId{1}, .message = "<!--</script>\xff"}};
  for (const char* name : {"=1+1", "</script>", kHostileName, "&\xef\xbf\xbf"})
    add_stack(snapshot, 8, 1, frames({name}));

  const std::string csv = written(write_csv, snapshot);
  EXPECT_EQ(occurrences(csv, "\"'=1+1\""), 2U);
  EXPECT_EQ(occurrences(csv, "\"'@</script>\""), 4U);
  EXPECT_TRUE(contains(csv, "\"a\"\"b"));
  EXPECT_EQ(occurrences(csv, "\n"), 5U);
  const std::string svg = written(write_svg, snapshot);
  EXPECT_EQ(occurrences(svg, "</script>"), 0U);
  EXPECT_TRUE(contains(svg, "&#38;\\uffff"));
  EXPECT_EQ(json::parse(written(write_speedscope, snapshot))["shared"]["frames"][0]["name"], "=1+1");
  EXPECT_EQ(json::parse(written(write_perfetto, snapshot))["traceEvents"].back()["args"]["message"],
            "<!--</script>\\xff");
  EXPECT_EQ(page_data(snapshot)["findings"][0]["message"], "<!--</script>\\xff");
  EXPECT_EQ(occurrences(to_html(snapshot, {}), "</script>"), occurrences(to_html(server_snapshot(), {}), "</script>"));
}

TEST(GraphFormats, CountersFollowTheHistory) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 0, 1, frames({"main"}));
  const auto history = std::make_shared<History>();
  for (const std::uint64_t bytes : {100, 700, 700, 50, 0}) {
    snapshot.elapsed += std::chrono::seconds(1);
    snapshot.stacks[0].live_bytes = bytes;
    history->add(snapshot);
  }
  snapshot.history = history;
  EXPECT_EQ(counter(snapshot, "heap"), (std::vector<std::uint64_t>{100, 700, 700, 50, 0}));
  EXPECT_EQ(counter(snapshot, "RSS"), std::vector<std::uint64_t>(5, 9 << 20));
}

TEST(GraphFormats, OnlyAServedPageMayConnect) {
  const ExportOptions served{.live_interval = std::chrono::seconds(5)};
  EXPECT_EQ(page_data({})["liveInterval"], nullptr);
  EXPECT_EQ(page_data({}, served)["liveInterval"], 5);
  EXPECT_FALSE(contains(to_html({}, {}), "connect-src"));
  EXPECT_TRUE(contains(to_html({}, served), "connect-src 'self';"));
}

TEST(GraphFormats, AFindingLeadsToItsStackOrElseItsLineOrItsBlocks) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 900, 1, frames({"remember", "main"})).view = View::kResident;
  add_stack(snapshot, 800, 1, frames({"remember", "load", "main"}));
  add_stack(snapshot, 700, 1, frames({"remember", "main"}));
  add_stack(snapshot, 600, 1, frames({"open"})).evidence = std::make_shared<Evidence>(Evidence{"Session", "g_open", 3});
  const auto row_of = [&](Finding finding) {
    finding.owner = ProcessId{1};
    finding.view = View::kHeap;
    snapshot.findings = {finding};
    return page_data(snapshot)["findings"][0]["row"];
  };
  EXPECT_EQ(row_of({.stacks = {{"allocated", {frames({"remember", "main"})}}}}), 2);
  EXPECT_EQ(row_of({.stacks = {{"allocated", {frames({"remember", "retry"})}}}}), 1);
  EXPECT_EQ(row_of({.type = "Session", .holder = "g_open"}), 3);
  EXPECT_EQ(row_of({.stacks = {{"allocated", {frames({"forget", "main"})}}}}), nullptr);
  EXPECT_EQ(row_of({}), nullptr);
}

TEST(GraphFormats, SpeedscopeGetsNoEmptyProfileAndItsSamplesAsAFlameGraph) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 50, 1, frames({"a", "load", "main"}));
  add_stack(snapshot, 40, 1, frames({"a", "serve", "main"}));
  add_stack(snapshot, 30, 1, frames({"main"}));
  add_stack(snapshot, 20, 1, frames({"b", "serve", "main"}));
  for (Stack& stack : snapshot.stacks) stack.view = View::kInferred;
  const json profiles = json::parse(written(write_speedscope, snapshot))["profiles"];
  ASSERT_EQ(profiles.size(), 1U);
  EXPECT_EQ(profiles[0]["name"], "inferred");
  EXPECT_EQ(profiles[0]["weights"], json({40, 20, 50, 30}));
}

}  // namespace
}  // namespace livebytes::test
