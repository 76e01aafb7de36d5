// The heap samples that Go's runtime keeps for its own profiles, as the rows of the go view.
#pragma once

#include <map>

#include "heaps/memory.h"
#include "model/snapshot.h"

namespace livebytes {

inline constexpr std::size_t kMostGoBuckets = 1 << 19;
inline constexpr std::size_t kMostGoStacks = 1 << 16;
inline constexpr std::size_t kMostGoFrames = 2 << 20;

class GoSamples {
 public:
  // Gives the frames at a runtime address, the innermost first.
  using Namer = std::function<Frames(std::uint64_t)>;

  explicit GoSamples(Namer namer) : namer_(std::move(namer)) {}

  // `newest` is the head of the runtime's list, and `rate` the mean bytes between its samples.
  std::vector<Stack> read(Memory& memory, std::uint64_t newest, std::uint64_t rate);
  // Whether the last reading left some samples out.
  [[nodiscard]] bool is_partial() const { return is_partial_; }

 private:
  struct Counts {
    std::uint64_t made = 0, freed = 0;
  };
  // The samples of one stack and one size. The runtime never frees or changes one, but for its counts.
  struct Bucket {
    std::uint64_t counts_at;
    std::uint64_t size;
    std::uint32_t stack;
    Counts published, pending;  // up to the last collection, and since
  };

  bool add_new_buckets(Memory& memory, std::uint64_t newest);
  std::uint32_t stack_of(const std::vector<std::uint64_t>& returns);
  [[nodiscard]] Frames frames_of(const std::vector<std::uint64_t>& returns) const;
  void read_counts(Memory& memory);

  Namer namer_;
  std::uint64_t newest_ = 0;
  std::map<std::uint64_t, Bucket> buckets_;                         // by address
  std::unordered_map<std::uint64_t, std::uint32_t> stack_numbers_;  // by a hash of the addresses
  // The first takes the samples of stacks beyond the limits.
  std::vector<std::shared_ptr<const Frames>> stacks_{std::make_shared<Frames>()};
  std::size_t frame_count_ = 0;
  bool is_partial_ = false;
};

}  // namespace livebytes
