// The functions of one unit of DWARF, and the calls that were inlined into them.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "symbols/unit_ranges.h"

namespace livebytes {

// Finds what covers an address. libdw's own searches need .debug_aranges, or scan a whole unit each time.
template <typename Item>
class RangeIndex {
 public:
  void add(const UnitRanges& ranges, Dwarf_Die& die, const Item& item) {
    if (ranges_.size() >= kMostRanges) return;
    ranges.for_each(die, [&](std::uint64_t start, std::uint64_t end) {
      // The linker leaves the code that it discarded at address 0.
      if (start != 0 && start < end) ranges_.push_back({start, end, item});
    });
  }

  void finish() { std::ranges::stable_sort(ranges_, {}, &Range::start); }

  [[nodiscard]] const Item* find(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
    return after != ranges_.begin() && address < std::prev(after)->end ? &std::prev(after)->item : nullptr;
  }

 private:
  static constexpr std::size_t kMostRanges = 1 << 23;

  struct Range {
    std::uint64_t start;
    std::uint64_t end;
    Item item;
  };
  std::vector<Range> ranges_;
};

// The file must outlive this.
class UnitFunctions {
 public:
  UnitFunctions(DwarfFile& file, Dwarf_Die unit, UnitRanges ranges);

  struct Call {
    std::string function;
    // Where it was inlined: an index among the line table's files, and a line.
    std::uint64_t call_file = 0;
    std::uint64_t call_line = 0;
  };
  // The innermost first; the last is the function that holds the code. Empty if there is none.
  std::vector<Call> calls_at(std::uint64_t address);

 private:
  struct Function {
    Dwarf_Die die;
    std::uint64_t bytes;  // of its entry and all below it
  };

  void add_function(Dwarf_Die& die);
  void index(Dwarf_Die& parent, const std::string& scope, int depth);
  std::string name_of(Dwarf_Die die);

  DwarfFile& file_;
  UnitRanges ranges_;
  Bytes unit_;
  RangeIndex<Function> functions_;
  // The scopes of functions that have no linker name to tell them.
  std::unordered_map<const void*, std::string> scopes_;
};

}  // namespace livebytes
