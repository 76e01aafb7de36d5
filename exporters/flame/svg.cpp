#include "exporters/flame/svg.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "analysis/call_tree.h"
#include "base/text.h"

namespace livebytes {
namespace {

constexpr double kGraphWidth = 1200;
constexpr double kNarrowestBox = 0.3;
constexpr int kBoxHeight = 18;
constexpr int kHeadingHeight = 30;
constexpr double kLetterWidth = 6.7;
// By Caption::Kind.
constexpr std::array kBoxColours{"#f5b971", "#8fd3b0", "#c3cfe2", "#dddddd"};

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("\xef\xbf\xbe") || rest.starts_with("\xef\xbf\xbf")) {  // valid UTF-8, but not XML
      escaped += rest[2] == '\xbe' ? "\\ufffe" : "\\uffff";
      at += 2;
    } else if (rest[0] == '&' || rest[0] == '<' || rest[0] == '>') {
      escaped += fmt::format("&#{};", static_cast<int>(rest[0]));
    } else {
      escaped += rest[0];
    }
  }
  return escaped;
}

std::string svg_box(const Caption& caption, std::uint64_t bytes, double left, double width, int depth) {
  const int top = kHeadingHeight + depth * kBoxHeight;
  std::string box =
      fmt::format(R"(<g><title>{}: {} bytes</title><rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="{}"/>)",
                  xml_text(caption.name), bytes, left, top, width, kBoxHeight,
                  kBoxColours.at(static_cast<std::size_t>(caption.kind)));
  if (const auto letters = static_cast<std::size_t>(width / kLetterWidth); letters > 6) {
    box += fmt::format(R"(<text x="{:.1f}" y="{}">{}</text>)", left + 3, top + 13,
                       xml_text(shorten(caption.name, letters - 1)));
  }
  return box + "</g>\n";
}

struct FlameGraph {
  Captions captions;
  CallTree tree;
  std::vector<std::uint64_t> bytes{0};  // by node, with all that is below it
  bool estimated = false;
};

FlameGraph flame_graph_of(const Snapshot& snapshot, View view) {
  FlameGraph graph;
  auto& [captions, tree, bytes, estimated] = graph;
  std::unordered_map<std::uint32_t, std::uint32_t> merged;
  for (const Stack& stack : snapshot.stacks) {
    if (stack.view != view || !snapshot.holds_now(stack)) continue;
    Captions::Path path = captions.brief_path(stack);
    // A native function is one box whichever line it calls from; a Python function has a box a line.
    for (std::uint32_t& number : path) {
      const auto [entry, added] = merged.try_emplace(number);
      if (added) {
        const auto [name, place, kind] = captions.all()[number];
        entry->second =
            captions.number({kind == Caption::Kind::kManaged ? fmt::format("{} {}", name, place) : name, "", kind});
      }
      number = entry->second;
    }
    const std::uint32_t leaf = tree.add(path);
    bytes.resize(tree.parents().size());
    bytes[leaf] += stack.live_bytes;
    estimated |= stack.estimated;
  }
  for (std::size_t node = bytes.size() - 1; node > 0; --node) bytes[tree.parents()[node]] += bytes[node];
  return graph;
}

}  // namespace

void write_svg(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  const auto [captions, tree, bytes, estimated] = flame_graph_of(snapshot, options.view);
  const double scale = kGraphWidth / static_cast<double>(std::max<std::uint64_t>(bytes[0], 1));
  std::string boxes = svg_box({"all"}, bytes[0], 0, kGraphWidth, 0);
  std::vector<double> next_left(bytes.size());
  std::vector<int> depths(bytes.size());
  int deepest = 0;
  for (std::size_t node = 1; node < bytes.size(); ++node) {
    const std::uint32_t parent = tree.parents()[node];
    const double width = static_cast<double>(bytes[node]) * scale;
    next_left[node] = next_left[parent];
    next_left[parent] += width;
    depths[node] = depths[parent] + 1;
    if (width < kNarrowestBox) continue;
    deepest = std::max(deepest, depths[node]);
    boxes += svg_box(captions.all()[tree.captions()[node]], bytes[node], next_left[node], width, depths[node]);
  }

  const bool lost = snapshot.lost.blocks + snapshot.lost.stacks + snapshot.lost.events > 0;
  sink(fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}"
preserveAspectRatio="xMidYMin" font-family="monospace" font-size="11">
<style>g rect {{ stroke: white; stroke-width: 0.5 }}</style><rect width="100%" height="100%" fill="white"/>
<text x="3" y="20" font-size="14">{}: {} bytes live{}{}</text>
)",
                   kGraphWidth, kHeadingHeight + (deepest + 1) * kBoxHeight, name_of(options.view), bytes[0],
                   estimated ? " (estimated)" : "", lost ? " (some records were lost)" : ""));
  sink(boxes + "</svg>\n");
}

}  // namespace livebytes
