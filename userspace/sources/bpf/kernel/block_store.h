// The kernel's table of live blocks, which grows a tier at a time. One thread may grow it while another scans it.
#pragma once

#include <array>
#include <atomic>

#include "base/unique_fd.h"
#include "sources/bpf/count/kernel_counters.h"
#include "sources/bpf/kernel/programs.h"

namespace livebytes {

class BlockStore {
 public:
  BlockStore(const Programs& programs, const TraceSettings& trace);

  // Adds a tier if the present ones are filling, and tells the probes how much room there is, and where.
  // If that fails it is tried again only after some seconds.
  Status make_room();
  [[nodiscard]] const char* remedy_for_lack_of_room() const;

  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] std::uint64_t memory_bytes() const;

  Status scan(const BlockVisitor& visit);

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
  std::atomic<bool> cannot_grow_{false};
  Duration next_try_{};
  std::array<Tier, LB_MAX_TIERS> tiers_;
};

}  // namespace livebytes
