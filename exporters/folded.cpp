// Folded stacks, the input of flame graph tools: a line a stack, root first, then its live bytes.
#include <algorithm>

#include "exporters/writers.h"
#include "model/names.h"

namespace livebytes {

void write_folded(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink) {
  const auto is_shown = [&](const Stack& stack) { return stack.view == options.view && holds_memory(stack); };
  // The format has no comments. A root on every line marks the graph without splitting it in two.
  const bool estimated = std::any_of(snapshot.stacks.begin(), snapshot.stacks.end(),
                                     [&](const Stack& stack) { return is_shown(stack) && stack.estimated; });
  FrameNames names;
  std::string line;
  const auto add_frame = [&](std::string_view name) {
    if (!line.empty()) line += ';';
    line += name;
    std::replace(line.end() - std::ssize(name), line.end(), ';', ':');
  };

  for (const Stack& stack : snapshot.stacks) {
    if (!is_shown(stack)) continue;
    line.clear();
    if (estimated) add_frame("[estimated]");
    if (!stack.complete) add_frame(kIncompleteFrame);
    if (stack.frames->empty()) add_frame(kLostStackFrame);
    for (auto frame = stack.frames->rbegin(); frame != stack.frames->rend(); ++frame) add_frame(names.of(*frame).text);
    line += ' ' + std::to_string(stack.live_bytes) + '\n';
    sink(line);
  }
}

}  // namespace livebytes
