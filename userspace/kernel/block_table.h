// The kernel's table of live blocks, which grows a tier at a time. One thread may grow it while another scans it.
#pragma once

#include <array>
#include <functional>

#include "base/unique_fd.h"
#include "kernel/programs.h"

namespace livebytes {

class BlockTable {
 public:
  BlockTable(const Programs& programs, const KernelOptions& options);

  // Adds a tier if the present ones are filling, and tells the probes how much room there is, and where.
  Status make_room();

  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] std::uint64_t memory_bytes() const;

  enum class Verdict : std::uint8_t { kKeep, kRemove };
  // Only blocks that no probe will touch again may be removed.
  void scan(const std::function<Verdict(const lb_block_key&, const lb_block&)>& visit);

 private:
  struct Tier {
    UniqueFd map;
    std::uint32_t capacity = 0;
  };

  [[nodiscard]] std::int64_t count_in(std::uint32_t tier) const;
  Status add_tier();

  const Programs& programs_;
  const std::uint32_t limit_;
  const bool starts_small_;
  std::uint32_t capacity_ = 0;
  std::array<Tier, LB_MAX_TIERS> tiers_;
};

}  // namespace livebytes
