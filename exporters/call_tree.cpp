#include "exporters/call_tree.h"

#include "base/text.h"

namespace livebytes {
namespace {

// The system's libraries, such as libc and the loader, have source lines too where their debug files are installed.
bool is_users_native_code(const Frame& frame) {
  if (frame.file.empty() || !frame.module) return false;
  return !frame.module->path.starts_with("/usr/lib") && !frame.module->path.starts_with("/lib");
}

}  // namespace

std::uint32_t FrameLabels::number(const Label& label) {
  const auto [entry, added] = numbers_.try_emplace(label, labels_.size());
  if (added) labels_.push_back(label);
  return entry->second;
}

FrameLabels::Known FrameLabels::known(const FrameRef& frame) {
  if (const auto found = known_.find(frame.get()); found != known_.end()) return found->second;
  const FrameName& name = names_.of(frame);
  const FrameOwner owner = owner_of(*frame);
  Label label{name.text, source_place(*frame), frame->kind == FrameKind::kPython ? Kind::kPython : Kind::kNative};
  if (label.place.empty() && frame->module) label.place = printable(frame->module->name);
  if (owner != FrameOwner::kUser || name.role != FrameRole::kProgram) label.kind = Kind::kLibrary;
  return known_[frame.get()] = {number(label), owner};
}

FrameLabels::Path FrameLabels::remarks(const Stack& stack) {
  Path path;
  if (!stack.complete) path.push_back(number({std::string(kIncompleteFrame)}));
  if (stack.frames->empty()) path.push_back(number({std::string(kLostStackFrame)}));
  return path;
}

FrameLabels::Path FrameLabels::whole_path(const Stack& stack) {
  Path path = remarks(stack);
  for (auto frame = stack.frames->rbegin(); frame != stack.frames->rend(); ++frame) path.push_back(known(*frame).label);
  return path;
}

FrameLabels::Path FrameLabels::brief_path(const Stack& stack) {
  Path path = remarks(stack);
  const Frame* blamed = user_frame(*stack.frames);
  const std::span<const FrameRef> frames = names_.own_frames(*stack.frames);
  bool below_blamed = false;
  bool ends_in_blamed = false;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    const auto [label, owner] = known(*frame);
    const bool is_blamed = frame->get() == blamed;
    // Above the user's line, native frames only lead from one Python frame to the next.
    const bool is_own = owner == FrameOwner::kUser &&
                        ((*frame)->kind == FrameKind::kPython || (below_blamed && is_users_native_code(**frame)));
    if (blamed != nullptr && !is_blamed && !is_own) continue;
    path.push_back(label);
    below_blamed |= is_blamed;
    ends_in_blamed = is_blamed;
  }
  if (ends_in_blamed) {
    constexpr std::string_view kArrow = " → ";
    const std::string headline = names_.python_headline(*stack.frames);
    if (const std::size_t arrow = headline.rfind(kArrow); arrow != std::string::npos) {
      path.push_back(number({headline.substr(arrow + kArrow.size()), "", Kind::kLibrary}));
    }
  }
  return path;
}

std::uint32_t CallTree::add(const FrameLabels::Path& path) {
  std::uint32_t node = 0;
  for (const std::uint32_t label : path) {
    const auto [child, added] = children_.try_emplace(std::uint64_t{node} << 32 | label, parents_.size());
    if (added) {
      parents_.push_back(node);
      labels_.push_back(label);
    }
    node = child->second;
  }
  return node;
}

}  // namespace livebytes
