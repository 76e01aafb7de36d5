#include "analysis/builds.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "model/language.h"

namespace livebytes {
namespace {

struct Code {
  std::map<std::string_view, std::set<std::string_view>> build_ids;                        // by module
  std::map<std::pair<std::string_view, std::string_view>, std::set<std::uint32_t>> lines;  // by script and function
};

bool is_scripted(const Frame& frame) { return is_managed(frame) && !frame.file.empty(); }

Code code_of(const Snapshot& snapshot) {
  Code code;
  std::unordered_set<const Frame*> seen;
  for (const Stack& stack : snapshot.stacks) {
    for (const FrameRef& frame : *stack.frames) {
      if (!seen.insert(frame.get()).second) continue;
      if (is_scripted(*frame)) {
        code.lines[{base_name(frame->file), frame->function}].insert(frame->line);
      } else if (frame->module) {
        code.build_ids[frame->module->name].insert(frame->module->build_id);
      }
    }
  }
  return code;
}

}  // namespace

Builds::Builds(const Snapshot& before, const Snapshot& after) : is_one_run_(before.started == after.started) {
  if (is_one_run_) return;
  const Code earlier = code_of(before), later = code_of(after);
  for (const auto& [module, ids] : earlier.build_ids) {
    const auto other = later.build_ids.find(module);
    if (other != later.build_ids.end() && (ids != other->second || ids.contains(""))) changed_.emplace(module);
  }
  // A script has no build id. It counts as edited if one of its functions has lines on each side that the other lacks.
  for (const auto& [function, lines] : earlier.lines) {
    const auto other = later.lines.find(function);
    if (other != later.lines.end() && !std::ranges::includes(lines, other->second) &&
        !std::ranges::includes(other->second, lines))
      changed_.emplace(function.first);
  }
}

bool Builds::is_same(const Frame& frame) const {
  if (is_one_run_) return true;
  if (is_scripted(frame)) return !changed_.contains(base_name(frame.file));
  return frame.module && !changed_.contains(frame.module->name);
}

}  // namespace livebytes
