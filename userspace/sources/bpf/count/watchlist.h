// Looks in /proc for the samples whose end no probe sees: mappings, and pages that have been swapped out.
#pragma once

#include <unordered_set>

#include "model/snapshot.h"
#include "process/process_image.h"
#include "sources/bpf/count/site_registry.h"

namespace livebytes {

using WatchedByTable = std::unordered_map<TableId, std::vector<Watched>>;

// Also takes off the samples of tables that have gone.
Result<WatchedByTable> read_watchlist(SiteRegistry& registry, KernelCounters& kernel);

// The first of the mappings that a range is made of, or null if it no longer begins and ends where some do.
const Mapping* still_mapped(std::span<const Mapping> mappings, AddressRange range);

// The same for a sample, which may begin up to `spare` bytes later. One that is `taken` is another sample's.
const Mapping* find_sampled(std::span<const Mapping> mappings, AddressRange range, std::uint64_t spare,
                            const std::unordered_set<const Mapping*>& taken);

class MappingWatch {
 public:
  void check(const Process& process, std::span<const Watched> samples, SiteRegistry& registry, KernelCounters& kernel);
  // Gives the rows of the process's mappings view their files, and marks those that are scaled up.
  void describe(std::vector<Stack>& rows) const;

  [[nodiscard]] std::uint32_t count() const { return count_; }
  [[nodiscard]] std::uint32_t most() const { return most_; }

 private:
  struct Seen {
    std::optional<std::string> file;
    bool estimated = false;
  };

  std::uint32_t count_ = 0;
  std::uint32_t most_ = 0;
  std::uint64_t address_space_bytes_ = 0;
  Duration read_at_{};
  std::unordered_map<StackId, Seen> rows_;
};

class SwapWatch {
 public:
  // Returns how many samples were gone before they had ever been seen in swap.
  std::uint64_t check(const Process& process, std::span<const Watched> samples, KernelCounters& kernel);

 private:
  Duration checked_at_{};
};

}  // namespace livebytes
