#include "exporters/json/difference.h"

#include "exporters/json/stack_members.h"

namespace livebytes {

void write_json_changes(const Difference& difference, const ExportOptions& /*options*/, const ByteSink& sink) {
  Json warnings = Json::array();
  for (const auto& [message, remedy] : difference.snapshot.warnings) {
    warnings.push_back({{"message", text_or_null(message)}, {"remedy", text_or_null(remedy)}});
  }
  sink(open_object({{"format_version", kJsonFormatVersion}, {"warnings", warnings}}));
  StackEnding ending(frame_names_json);
  write_list(sink, "changes", difference.changes, [&](const StackChange& change) {
    const Stack& stack = change.stack;
    const Json figures{
        {"view", name_of(stack.view)},     {"change_bytes", change.bytes()},      {"before_bytes", change.bytes_before},
        {"after_bytes", stack.live_bytes}, {"before_count", change.count_before}, {"after_count", stack.live_count},
        {"estimated", stack.estimated},    {"complete", stack.complete},
    };
    return open_object(figures) + ending.text(stack);
  });
  sink("}\n");
}

}  // namespace livebytes
