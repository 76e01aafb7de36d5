// The paths by which blocks are held, as a tree: a root, then the kind of each block on the way.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/objects.h"

namespace livebytes {

// A block's type, or what it looks like.
using KindId = std::uint32_t;
using PathId = std::uint32_t;

// In the order in which they get to claim blocks.
enum class RootClass : std::uint8_t { kGlobal, kThread, kOther, kLost, kUnknown };

class Paths {
 public:
  KindId kind(const std::string& name);
  // `holder` is empty for the last two classes.
  PathId root(RootClass root_class, const std::string& holder);
  // For blocks that are reachable, but whose holder was not the same from one look to the next.
  PathId unsteady_root() { return root(RootClass::kOther, "[changed while it was read]"); }
  // A kind that is on the path already folds it back to there.
  PathId below(PathId parent, KindId kind) {
    if (nodes_[parent].last_kind != kind) look_below(parent, kind);
    return nodes_[parent].last_child;
  }

  [[nodiscard]] std::size_t count() const { return nodes_.size(); }
  [[nodiscard]] RootClass class_of(PathId path) const { return nodes_[path].root_class; }
  [[nodiscard]] PathId root_of(PathId path) const { return nodes_[path].root; }
  [[nodiscard]] KindId last_kind(PathId path) const { return nodes_[path].name; }
  [[nodiscard]] Reach reach_of(PathId path) const;
  // The same root and last kind, with nothing between.
  PathId shortened(PathId path);
  // The same without its holder, too.
  PathId without_holder(PathId path);
  // From the last kind up to the holder.
  Frames frames_of(PathId path);

 private:
  static constexpr std::uint32_t kNothing = UINT32_MAX;

  struct Node {
    PathId parent = kNothing;
    KindId name = 0;
    PathId root = 0;
    std::uint8_t depth = 0;
    RootClass root_class{};
    KindId last_kind = kNothing;
    PathId last_child = 0;
  };

  void look_below(PathId parent, KindId kind);
  PathId child(PathId parent, KindId kind);

  std::vector<std::string> names_;
  std::unordered_map<std::string, KindId> kinds_;
  std::vector<Node> nodes_;
  std::unordered_map<std::uint64_t, PathId> children_, roots_;
  std::unordered_map<std::uint64_t, FrameRef> frames_;
};

}  // namespace livebytes
