// The live anonymous mappings of one process, by the site that made them.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>

#include "abi/events.h"
#include "abi/tables.h"

namespace livebytes {

class Mappings {
 public:
  struct Range {
    std::uint64_t end = 0;
    std::uint64_t born_ns = 0;
    std::uint32_t site = 0;
  };

  void apply(const lb_mapping_event& event);

  // Each unbroken range counts as a block.
  [[nodiscard]] lb_site_counters counters(std::uint32_t site) const;
  [[nodiscard]] const std::map<std::uint64_t, Range>& ranges() const { return ranges_; }

 private:
  [[nodiscard]] bool was_counted(std::uint64_t address, std::uint64_t at_ns) const;
  // Spares ranges born after `before_ns`. Returns whether it took anything.
  bool take_away(std::uint64_t start, std::uint64_t end, std::uint64_t before_ns);

  struct Replaced {
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t when_ns;
  };

  std::map<std::uint64_t, Range> ranges_;  // by start
  std::unordered_map<std::uint32_t, lb_site_counters> counters_;
  // A mapping may be reported before the mremap that vacated its addresses.
  std::deque<Replaced> lately_replaced_;
};

}  // namespace livebytes
