#include "census/paths.h"

namespace livebytes {
namespace {

// Beyond these, the middle of a path is left out.
constexpr std::uint8_t kDeepestPath = 12;
constexpr std::size_t kMostPaths = 20'000;
// The tables of native libraries can use them all up in one pass.
constexpr std::size_t kMorePathsForPython = 20'000;
constexpr const char* kLeftOut = "[...]";
constexpr const char* kOtherHolders = "[other holders]";

std::uint64_t pair_key(std::uint32_t high, std::uint32_t low) { return std::uint64_t{high} << 32 | low; }

}  // namespace

KindId Paths::kind(const std::string& name) {
  const auto [entry, is_new] = kinds_.try_emplace(name, names_.size());
  if (is_new) names_.push_back(name);
  traits_.resize(names_.size());
  return entry->second;
}

KindId Paths::object_kind(const std::string& name, std::uint8_t type_tag, bool is_code) {
  const KindId object = kind(name);
  const KindId data = kind(data_of(name));
  // Classes can share a name.
  const bool has_another = traits_[object].nature == Nature::kPythonObject && traits_[object].type_tag != type_tag;
  if (has_another) type_tag = 0;
  traits_[object] = {{Nature::kPythonObject, type_tag}, data, is_code};
  traits_[data] = {{Nature::kPythonData}, data};
  return object;
}

PathId Paths::root(RootClass root_class, const std::string& holder, bool is_flat) {
  const KindId name = kind(holder);
  const auto [entry, is_new] =
      roots_.try_emplace(pair_key(static_cast<std::uint32_t>(root_class) * 2 + is_flat, name), nodes_.size());
  const PathId path = entry->second;
  if (is_new)
    nodes_.push_back({.name = name, .root = path, .root_class = root_class, .flat_from = is_flat ? path : kNothing});
  return path;
}

PathId Paths::child(PathId parent, KindId kind) {
  const auto [entry, is_new] = children_.try_emplace(pair_key(parent, kind), nodes_.size());
  const Node above = nodes_[parent];
  if (is_new) {
    nodes_.push_back(
        {.parent = parent,
         .name = kind,
         .root = above.root,
         .depth = static_cast<std::uint8_t>(above.depth + 1),
         .root_class = above.root_class,
         .data = traits_[kind].data == kNothing ? above.data : traits_[kind].data,
         .flat_from = traits_[kind].is_code && above.flat_from == kNothing ? entry->second : above.flat_from});
  }
  return entry->second;
}

void Paths::look_below(PathId parent, KindId seen) {
  // A tensor's buffer is its data too, though C++ objects lie between them.
  const KindId kind = nodes_[parent].data != kNothing && names_[seen].starts_with('[') ? nodes_[parent].data : seen;
  PathId found = parent;
  while (nodes_[found].depth != 0 && nodes_[found].name != kind) found = nodes_[found].parent;
  if (nodes_[found].depth == 0) {
    const PathId above = nodes_[parent].flat_from == kNothing ? parent : nodes_[parent].flat_from;
    const bool has_room = nodes_[above].depth < kDeepestPath &&
                          nodes_.size() < kMostPaths + (nodes_[above].data != kNothing ? kMorePathsForPython : 0);
    const bool is_kept = has_room || nodes_[above].depth == 0 || children_.contains(pair_key(above, kind));
    found = child(is_kept ? above : child(nodes_[above].root, this->kind(kLeftOut)), kind);
  }
  nodes_[parent].last_kind = seen;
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
