#include "exporters/flame/folded.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/call_tree.h"

namespace livebytes {
namespace {

// The format has no comments. A root on every line marks the graph without splitting it in two.
const char* root_of_graph(bool estimated) { return estimated ? "[estimated];" : ""; }

}  // namespace

void write_folded(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  const auto is_shown = [&](const Stack& stack) { return stack.view == options.view && snapshot.holds_now(stack); };
  const char* root = root_of_graph(
      std::ranges::any_of(snapshot.stacks, [&](const Stack& stack) { return is_shown(stack) && stack.estimated; }));
  Captions captions;
  for (const Stack& stack : snapshot.stacks) {
    if (is_shown(stack)) sink(fmt::format("{}{} {}\n", root, captions.folded_path(stack), stack.live_bytes));
  }
}

void write_folded_changes(const Difference& difference, const ExportOptions& options, const ByteSink& sink) {
  const auto is_shown = [&](const StackChange& change) { return change.stack.view == options.view; };
  const char* root = root_of_graph(std::ranges::any_of(
      difference.changes, [&](const StackChange& change) { return is_shown(change) && change.stack.estimated; }));
  Captions captions;
  for (const StackChange& change : difference.changes) {
    if (!is_shown(change)) continue;
    sink(fmt::format("{}{} {} {}\n", root, captions.folded_path(change.stack), change.bytes_before,
                     change.stack.live_bytes));
  }
}

}  // namespace livebytes
