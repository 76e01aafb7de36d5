#include "exporters/json/stack_members.h"

#include <fmt/core.h>

#include "model/language.h"

namespace livebytes {

Json frame_names_json(const Frame& frame) {
  return {
      {"kind", language_of(frame).name},
      {"function", text_or_null(frame.function)},
      {"file", text_or_null(frame.file)},
      {"line", number_or_null(frame.line)},
      {"module", frame.module ? text_or_null(frame.module->name) : Json()},
  };
}

std::string StackEnding::text(const Stack& stack) {
  Json labels;
  for (const auto& [name, value] : general_labels(stack.labels)) labels[name] = printable(value);
  std::string text = labels.is_null() ? "" : R"(,"labels":)" + labels.dump();
  if (const Evidence* evidence = stack.evidence.get()) {
    const Json members{{"type", text_or_null(evidence->type)},
                       {"holder", text_or_null(evidence->holder)},
                       {"observed_blocks", evidence->observed_blocks},
                       {"bytes_per_second", stack.bytes_per_second},
                       {"unreachable_bytes", stack.reach.unreachable_bytes},
                       {"unreachable_count", stack.reach.unreachable_count}};
    text += "," + open_object(members).substr(1);
  } else if (const auto reach = reach_of(stack)) {
    Json census{{"reach", name_of(*reach)}};
    if (stack.view == View::kObjects) {
      census.update({{"type", text_or_null(type_in(*stack.frames))},
                     {"holder", text_or_null(holder_in(*stack.frames))},
                     {"bytes_per_second", stack.bytes_per_second}});
    } else {
      census.update({{"reachable_bytes", stack.reach.reachable_bytes},
                     {"unreachable_bytes", stack.reach.unreachable_bytes},
                     {"unreachable_count", stack.reach.unreachable_count}});
    }
    text += "," + open_object(census).substr(1);
  }
  if (stack.blocks) {
    Json blocks = Json::array();
    for (const auto& [address, size] : *stack.blocks)
      blocks.push_back({{"address", address == 0 ? Json() : Json(fmt::format("{:#x}", address))}, {"size", size}});
    text += R"(,"blocks":)" + blocks.dump();
  }
  text += R"(,"frames":[)";
  for (const FrameRef& frame : *stack.frames) {
    std::string& serialised = frames_[frame.get()];
    if (serialised.empty()) serialised = describe_(*frame).dump();
    if (!text.ends_with('[')) text += ',';
    text += serialised;
  }
  text += "]}";
  return text;
}

}  // namespace livebytes
