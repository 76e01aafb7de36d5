// A set of addresses, kept as ranges.
#pragma once

#include <map>

#include "process/process_image.h"

namespace livebytes {

class RangeSet {
 public:
  void add(AddressRange range);
  void add(const RangeSet& other);
  // Removes a range, and returns the parts of it that were in the set.
  std::vector<AddressRange> take(AddressRange range);
  void remove(const RangeSet& other);

  [[nodiscard]] bool empty() const { return starts_by_end_.empty(); }
  [[nodiscard]] bool covers(AddressRange range) const;
  [[nodiscard]] bool contains(std::uint64_t address) const { return covers({address, address + 1}); }
  // In order. No two touch.
  [[nodiscard]] std::vector<AddressRange> ranges() const;

 private:
  std::map<std::uint64_t, std::uint64_t> starts_by_end_;
};

}  // namespace livebytes
