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
  [[nodiscard]] std::optional<KindId> known_kind(const std::string& name) const {
    const auto found = kinds_.find(name);
    return found == kinds_.end() ? std::nullopt : std::optional(found->second);
  }
  // For a Python type. Blocks of no known type that hang from such an object are called its data.
  // Code leads to objects of every kind in every order, so they all hang straight from it.
  KindId object_kind(const std::string& name, std::uint8_t type_tag, bool is_code);
  [[nodiscard]] bool is_code(KindId kind) const { return traits_[kind].is_code; }
  [[nodiscard]] KindTrait trait_of(KindId kind) const { return traits_[kind]; }
  // `holder` is empty for the last two classes. Each kind hangs straight from a flat one.
  PathId root(RootClass root_class, const std::string& holder, bool is_flat = false);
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
  [[nodiscard]] bool is_flat(PathId path) const { return nodes_[path].flat_from != kNothing; }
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
    KindId data = kNothing;       // of the last Python object on the path
    PathId flat_from = kNothing;  // what all below it hang straight from
  };
  struct Trait : KindTrait {
    KindId data = kNothing;
    bool is_code = false;
  };

  void look_below(PathId parent, KindId seen);
  PathId child(PathId parent, KindId kind);

  std::vector<std::string> names_;
  std::vector<Trait> traits_;
  std::unordered_map<std::string, KindId> kinds_;
  std::vector<Node> nodes_;
  std::unordered_map<std::uint64_t, PathId> children_, roots_;
  std::unordered_map<std::uint64_t, FrameRef> frames_;
};

}  // namespace livebytes
