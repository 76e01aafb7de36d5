#include "census/paths.h"

namespace livebytes {
namespace {

// Beyond these, the middle of a path is left out.
constexpr std::uint8_t kDeepestPath = 12;
constexpr std::size_t kMostPaths = 20'000;
constexpr const char* kLeftOut = "[...]";
constexpr const char* kOtherHolders = "[other holders]";

std::uint64_t pair_key(std::uint32_t high, std::uint32_t low) { return std::uint64_t{high} << 32 | low; }

}  // namespace

KindId Paths::kind(const std::string& name) {
  const auto [entry, is_new] = kinds_.try_emplace(name, names_.size());
  if (is_new) names_.push_back(name);
  return entry->second;
}

PathId Paths::root(RootClass root_class, const std::string& holder) {
  const KindId name = kind(holder);
  const auto [entry, is_new] =
      roots_.try_emplace(pair_key(static_cast<std::uint32_t>(root_class), name), nodes_.size());
  if (is_new) nodes_.push_back({.name = name, .root = entry->second, .root_class = root_class});
  return entry->second;
}

PathId Paths::child(PathId parent, KindId kind) {
  const auto [entry, is_new] = children_.try_emplace(pair_key(parent, kind), nodes_.size());
  const Node above = nodes_[parent];
  if (is_new)
    nodes_.push_back({parent, kind, above.root, static_cast<std::uint8_t>(above.depth + 1), above.root_class});
  return entry->second;
}

void Paths::look_below(PathId parent, KindId kind) {
  PathId found = parent;
  while (nodes_[found].depth != 0 && nodes_[found].name != kind) found = nodes_[found].parent;
  if (nodes_[found].depth == 0) {
    const bool has_room = nodes_[parent].depth < kDeepestPath && nodes_.size() < kMostPaths;
    const bool is_kept = has_room || nodes_[parent].depth == 0 || children_.contains(pair_key(parent, kind));
    found = child(is_kept ? parent : child(nodes_[parent].root, this->kind(kLeftOut)), kind);
  }
  nodes_[parent].last_kind = kind;
  nodes_[parent].last_child = found;
}

Reach Paths::reach_of(PathId path) const {
  const RootClass root_class = class_of(path);
  if (root_class == RootClass::kUnknown) return Reach::kUnknown;
  return root_class == RootClass::kLost ? Reach::kUnreachable : Reach::kReachable;
}

PathId Paths::shortened(PathId path) {
  const Node node = nodes_[path];
  return node.depth <= 1 ? path : child(child(node.root, kind(kLeftOut)), node.name);
}

PathId Paths::without_holder(PathId path) {
  const Node node = nodes_[path];
  return reach_of(path) == Reach::kReachable ? child(root(RootClass::kOther, kOtherHolders), node.name) : path;
}

Frames Paths::frames_of(PathId path) {
  Frames frames;
  for (; path != kNothing && !names_[nodes_[path].name].empty(); path = nodes_[path].parent) {
    const Node& node = nodes_[path];
    FrameRef& frame = frames_[pair_key(node.depth == 0, node.name)];
    if (!frame) {
      frame = std::make_shared<Frame>(
          Frame{.language = node.depth == 0 ? Language::kHolder : Language::kType, .function = names_[node.name]});
    }
    frames.push_back(frame);
  }
  return frames;
}

}  // namespace livebytes
