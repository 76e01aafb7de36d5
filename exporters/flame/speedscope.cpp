#include "exporters/flame/speedscope.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "analysis/call_tree.h"

namespace livebytes {

void write_speedscope(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  // speedscope opens the first profile.
  std::vector<View> views{options.view};
  for (const View view : snapshot.views) {
    if (view != options.view) views.push_back(view);
  }

  Captions captions;
  sink(R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"livebytes","profiles":[)");
  for (const View view : views) {
    sink(view == options.view ? "\n" : ",\n");
    sink(R"({"type":"sampled","unit":"bytes","samples":[)");
    std::vector<std::uint64_t> weights;
    std::uint64_t total = 0;
    bool estimated = false;
    for (const Stack& stack : snapshot.stacks) {
      if (stack.view != view || !snapshot.holds_now(stack)) continue;
      sink(fmt::format("{}[{}]", weights.empty() ? "" : ",", fmt::join(captions.whole_path(stack), ",")));
      weights.push_back(stack.live_bytes);
      total += stack.live_bytes;
      estimated |= stack.estimated;
    }
    sink(fmt::format(R"(],"weights":[{}],"startValue":0,"endValue":{},"name":"{}{}"}})", fmt::join(weights, ","), total,
                     name_of(view), estimated ? " (estimated)" : ""));
  }

  nlohmann::json frames = nlohmann::json::array();
  for (const Caption& caption : captions.all()) {
    frames.push_back({{"name", caption.name}});
    if (!caption.place.empty()) frames.back()["file"] = caption.place;
  }
  sink("],\n\"shared\":{\"frames\":" + frames.dump() + "}}\n");
}

}  // namespace livebytes
