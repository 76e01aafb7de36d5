#include "exporters/flame/speedscope.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/call_tree.h"

namespace livebytes {
namespace {

struct SpeedscopeProfile {
  View view;
  std::vector<const Stack*> stacks;
  std::uint64_t bytes = 0;
};

// speedscope opens the first, and shows an empty one as a blank screen.
std::vector<SpeedscopeProfile> speedscope_profiles(const Snapshot& snapshot, const ExportOptions& options) {
  std::map<View, SpeedscopeProfile> by_view;
  for (const Stack& stack : snapshot.stacks) {
    if (!snapshot.holds_now(stack)) continue;
    SpeedscopeProfile& profile = by_view.try_emplace(stack.view, SpeedscopeProfile{stack.view}).first->second;
    profile.stacks.push_back(&stack);
    profile.bytes += stack.live_bytes;
  }
  if (options.view_was_chosen || by_view.empty()) by_view.try_emplace(options.view, SpeedscopeProfile{options.view});
  std::vector<SpeedscopeProfile> profiles;
  profiles.reserve(by_view.size());
  for (auto& [view, profile] : by_view) profiles.push_back(std::move(profile));
  std::ranges::stable_sort(profiles, {}, [&](const SpeedscopeProfile& profile) {
    return std::pair(profile.view != options.view, profile.view != View::kInferred);
  });
  return profiles;
}

// Where each node's own bytes begin, if each node's children stand to the left of those, heaviest first.
std::vector<std::uint64_t> places_from_left(const CallTree& tree, std::vector<std::uint64_t> weights) {
  const std::vector<std::uint32_t>& parents = tree.parents();
  for (std::size_t node = parents.size() - 1; node > 0; --node) weights[parents[node]] += weights[node];
  std::vector<std::uint32_t> nodes(parents.size() - 1);
  std::iota(nodes.begin(), nodes.end(), 1);
  std::ranges::stable_sort(nodes, std::greater(), [&](std::uint32_t node) { return weights[node]; });
  std::vector<std::uint64_t> places(parents.size());
  for (const std::uint32_t node : nodes) {
    places[node] = places[parents[node]];
    places[parents[node]] += weights[node];
  }
  return places;
}

// speedscope first shows samples in their order, and joins only neighbours. This order makes that a flame graph.
void order_as_flame_graph(std::vector<const Stack*>& stacks, Captions& captions) {
  CallTree tree;
  std::unordered_map<const Stack*, std::uint32_t> leaves;
  for (const Stack* stack : stacks) leaves[stack] = tree.add(captions.whole_path(*stack));
  std::vector<std::uint64_t> weights(tree.parents().size());
  for (const Stack* stack : stacks) weights[leaves[stack]] += stack->live_bytes;
  const std::vector<std::uint64_t> places = places_from_left(tree, std::move(weights));
  std::ranges::stable_sort(stacks, {}, [&](const Stack* stack) { return places[leaves[stack]]; });
}

}  // namespace

void write_speedscope(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  Captions captions;
  sink(R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"livebytes","profiles":[)");
  std::string_view separator = "\n";
  for (SpeedscopeProfile& profile : speedscope_profiles(snapshot, options)) {
    order_as_flame_graph(profile.stacks, captions);
    sink(std::exchange(separator, ",\n"));
    sink(R"({"type":"sampled","unit":"bytes","samples":[)");
    std::vector<std::uint64_t> weights;
    for (const Stack* stack : profile.stacks) {
      sink(fmt::format("{}[{}]", weights.empty() ? "" : ",", fmt::join(captions.whole_path(*stack), ",")));
      weights.push_back(stack->live_bytes);
    }
    const bool estimated = std::ranges::any_of(profile.stacks, &Stack::estimated);
    sink(fmt::format(R"(],"weights":[{}],"startValue":0,"endValue":{},"name":"{}{}"}})", fmt::join(weights, ","),
                     profile.bytes, name_of(profile.view), estimated ? " (estimated)" : ""));
  }

  nlohmann::json frames = nlohmann::json::array();
  for (const Caption& caption : captions.all()) {
    frames.push_back({{"name", caption.name}});
    if (!caption.place.empty()) frames.back()["file"] = caption.place;
  }
  sink("],\n\"shared\":{\"frames\":" + frames.dump() + "}}\n");
}

}  // namespace livebytes
