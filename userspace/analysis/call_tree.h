// Stacks merged into a tree from their roots, with each distinct frame held once.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "model/names.h"
#include "model/snapshot.h"

namespace livebytes {

// What a reader sees of a frame.
struct Caption {
  enum class Kind : std::uint8_t { kNative, kManaged, kLibrary, kRemark };

  std::string name;   // printable
  std::string place;  // printable: "cache.cpp:12", a module, or nothing
  Kind kind = Kind::kRemark;

  bool operator<(const Caption& other) const {
    return std::tie(name, place, kind) < std::tie(other.name, other.place, other.kind);
  }
};

// Numbers frames by their captions. The frames must outlive it.
class Captions {
 public:
  using Path = std::vector<std::uint32_t>;  // root first, and last a remark with the row's labels; never empty

  Path whole_path(const Stack& stack);
  // Without allocator and start-up frames, or the insides of the standard library. Of a Python program, the user's
  // frames and what the last one called.
  Path brief_path(const Stack& stack);

  // Of the frame to blame, or else of the innermost.
  Caption blamed(const Stack& stack);
  // The library call that the frame to blame made, if it made one.
  std::optional<std::uint32_t> callee(const Stack& stack);

  // The names of the whole path, joined by ";". A ";" within one becomes ":".
  std::string folded_path(const Stack& stack);

  std::uint32_t number(const Caption& caption);
  [[nodiscard]] const std::vector<Caption>& all() const { return captions_; }

 private:
  struct Known {
    std::uint32_t caption;
    Authorship authorship;
  };
  Known known(const FrameRef& frame);
  Path remarks(const Stack& stack);
  Path with_row_labels(Path path, const Stack& stack);

  FrameNames names_;
  std::vector<Caption> captions_;
  std::map<Caption, std::uint32_t> numbers_;
  std::unordered_map<const Frame*, Known> known_;
};

// Node 0 is the root, and a node comes after its parent.
class CallTree {
 public:
  // Returns the path's last node.
  std::uint32_t add(const Captions::Path& path);

  [[nodiscard]] const std::vector<std::uint32_t>& parents() const { return parents_; }
  [[nodiscard]] const std::vector<std::uint32_t>& captions() const { return captions_; }

 private:
  std::vector<std::uint32_t> parents_{0};
  std::vector<std::uint32_t> captions_{0};
  std::unordered_map<std::uint64_t, std::uint32_t> children_;
};

}  // namespace livebytes
