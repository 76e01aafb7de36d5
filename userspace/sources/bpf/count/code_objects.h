// The Python code objects of one process, kept for naming new stacks. Frames that are already named do not need them.
#pragma once

#include <unordered_map>

#include "sources/bpf/count/reclaim.h"

namespace livebytes {

class CodeObjects {
 public:
  // Up to this many are kept however long they go unused.
  static constexpr std::size_t kAlwaysKept = 4096;

  void add(std::uint64_t id, CodeObject code);

  // For the value of an LB_WORD_PYTHON, in CPython 3.`minor`. Null for a frame that the interpreter makes for itself.
  FrameRef frame_at(std::uint64_t value, int minor);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool is_crowded() const { return size() > kAlwaysKept; }

  // A service that compiles code for each request would otherwise grow this without end. Call `keep_for` first with
  // the words of each stack that still awaits its names. `forget` tells the probes to forget an object.
  void keep_for(std::span<const std::uint64_t> words);
  void reclaim(const ReclaimClock& clock, const std::function<void(std::uint64_t id)>& forget);

 private:
  struct Used {};
  struct Unused {
    Duration since;
  };
  struct Forgotten {
    Duration at;
  };
  struct Entry {
    CodeObject code;
    std::unordered_map<std::uint32_t, FrameRef> frames;  // by position
    std::variant<Used, Unused, Forgotten> state;
  };

  std::unordered_map<std::uint64_t, Entry> entries_;
};

}  // namespace livebytes
