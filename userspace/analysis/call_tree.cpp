#include "analysis/call_tree.h"

#include <utility>

#include "base/text.h"

namespace livebytes {
namespace {

bool has_source(const Frame& frame) { return !frame.file.empty() && frame.module; }

}  // namespace

std::uint32_t Captions::number(const Caption& caption) {
  const auto [entry, added] = numbers_.try_emplace(caption, captions_.size());
  if (added) captions_.push_back(caption);
  return entry->second;
}

Captions::Known Captions::known(const FrameRef& frame) {
  if (const auto found = known_.find(frame.get()); found != known_.end()) return found->second;
  const FrameName& name = names_.of(frame);
  const Authorship authorship = authorship_of(*frame);
  Caption caption{name.text, source_place(*frame),
                  is_managed(*frame) ? Caption::Kind::kManaged : Caption::Kind::kNative};
  if (caption.place.empty() && frame->module) caption.place = printable(frame->module->name);
  if (!name.own) caption.kind = Caption::Kind::kLibrary;
  return known_[frame.get()] = {number(caption), authorship};
}

Captions::Path Captions::remarks(const Stack& stack) {
  Path path;
  if (!stack.complete) path.push_back(number({std::string(kIncompleteFrame)}));
  if (stack.frames->empty()) path.push_back(number({std::string(kLostStackFrame)}));
  return path;
}

Captions::Path Captions::with_row_labels(Path path, const Stack& stack) {
  if (std::string text = label_text(stack.labels); !text.empty()) path.push_back(number({std::move(text)}));
  return path;
}

Captions::Path Captions::whole_path(const Stack& stack) {
  Path path = remarks(stack);
  for (auto frame = stack.frames->rbegin(); frame != stack.frames->rend(); ++frame)
    path.push_back(known(*frame).caption);
  return with_row_labels(std::move(path), stack);
}

Caption Captions::blamed(const Stack& stack) {
  if (stack.frames->empty()) return {std::string(kLostStackFrame)};
  const std::uint32_t caption = known(names_.leading_frame(*stack.frames)).caption;
  return captions_[caption];
}

std::optional<std::uint32_t> Captions::callee(const Stack& stack) {
  std::string name = names_.callee(*stack.frames);
  return name.empty() ? std::nullopt : std::optional(number({std::move(name), "", Caption::Kind::kLibrary}));
}

std::string Captions::folded_path(const Stack& stack) {
  std::string text;
  for (const std::uint32_t caption : whole_path(stack)) {
    const std::string& name = captions_[caption].name;
    text.append(text.empty() ? "" : ";").append(name);
    std::replace(text.end() - std::ssize(name), text.end(), ';', ':');
  }
  return text;
}

Captions::Path Captions::brief_path(const Stack& stack) {
  Path path = remarks(stack);
  const Frame* blamed = user_frame(*stack.frames);
  const std::span<const FrameRef> frames = names_.own_frames(*stack.frames);
  bool below_blamed = false;
  bool ends_in_blamed = false;
  FrameRole caller = FrameRole::kProgram;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    const auto [caption, authorship] = known(*frame);
    const bool is_blamed = frame->get() == blamed;
    // Above the user's line, native frames only lead from one Python frame to the next.
    const bool is_own =
        authorship == Authorship::kUser && (is_managed(**frame) || (below_blamed && has_source(**frame)));
    if (blamed != nullptr && !is_blamed && !is_own) continue;
    const FrameRole role = names_.of(*frame).role;
    if (std::exchange(caller, role) == FrameRole::kStandardLibrary && role != FrameRole::kProgram) continue;
    path.push_back(caption);
    below_blamed |= is_blamed;
    ends_in_blamed = is_blamed;
  }
  if (const auto called = ends_in_blamed ? callee(stack) : std::nullopt) path.push_back(*called);
  return with_row_labels(std::move(path), stack);
}

std::uint32_t CallTree::add(const Captions::Path& path) {
  std::uint32_t node = 0;
  for (const std::uint32_t caption : path) {
    const auto [child, added] = children_.try_emplace(std::uint64_t{node} << 32 | caption, parents_.size());
    if (added) {
      parents_.push_back(node);
      captions_.push_back(caption);
    }
    node = child->second;
  }
  return node;
}

}  // namespace livebytes
