// Stacks merged into a tree from their roots, with each distinct frame held once.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "model/names.h"
#include "model/snapshot.h"

namespace livebytes {

// Numbers frames by what a reader sees of them. The frames must outlive it.
class FrameLabels {
 public:
  enum class Kind : std::uint8_t { kNative, kPython, kLibrary, kRemark };
  struct Label {
    std::string name;   // printable
    std::string place;  // printable: "cache.cpp:12", a module, or nothing
    Kind kind = Kind::kRemark;
    bool operator<(const Label& other) const {
      return std::tie(name, place, kind) < std::tie(other.name, other.place, other.kind);
    }
  };
  using Path = std::vector<std::uint32_t>;  // root first; never empty

  Path whole_path(const Stack& stack);
  // Without allocator and start-up frames. Of a Python program, the user's frames and what the last one called.
  Path brief_path(const Stack& stack);

  std::uint32_t number(const Label& label);
  [[nodiscard]] const std::vector<Label>& labels() const { return labels_; }

 private:
  struct Known {
    std::uint32_t label;
    FrameOwner owner;
  };
  Known known(const FrameRef& frame);
  Path remarks(const Stack& stack);

  FrameNames names_;
  std::vector<Label> labels_;
  std::map<Label, std::uint32_t> numbers_;
  std::unordered_map<const Frame*, Known> known_;
};

// Node 0 is the root, and a node comes after its parent.
class CallTree {
 public:
  // Returns the path's last node.
  std::uint32_t add(const FrameLabels::Path& path);

  [[nodiscard]] const std::vector<std::uint32_t>& parents() const { return parents_; }
  [[nodiscard]] const std::vector<std::uint32_t>& labels() const { return labels_; }

 private:
  std::vector<std::uint32_t> parents_{0};
  std::vector<std::uint32_t> labels_{0};
  std::unordered_map<std::uint64_t, std::uint32_t> children_;
};

}  // namespace livebytes
