// The addresses that the entries of one unit cover. libdw can read those of a split unit only if it has opened the
// .dwo file itself, by a path that the target names.
#pragma once

#include "symbols/dwarf_file.h"

namespace livebytes {

class UnitRanges {
 public:
  using Visit = std::function<void(std::uint64_t start, std::uint64_t end)>;

  UnitRanges(const DwarfSections& sections, Dwarf_Die& unit);
  // For the unit that this one is the skeleton of.
  [[nodiscard]] UnitRanges of_split_unit(const DwarfSections& split, Dwarf_Die& skeleton) const;

  // The unit's own table, which a split unit shares with its skeleton.
  [[nodiscard]] const SectionPart& addresses() const { return addresses_; }

  void for_each(Dwarf_Die& die, const Visit& visit) const;
  [[nodiscard]] bool covers(Dwarf_Die& die, std::uint64_t address) const;

 private:
  [[nodiscard]] std::uint64_t read_offset(const void* at) const;
  [[nodiscard]] std::uint64_t address_at(std::uint64_t index) const;
  void read_pairs(std::uint64_t offset, const Visit& visit) const;
  void read_entries(std::uint64_t offset, const Visit& visit) const;

  Dwarf_Half version_ = 0;
  std::uint8_t offset_bytes_ = 4;
  SectionPart lists_;
  SectionPart addresses_;
  std::uint64_t table_of_lists_ = 0;  // its offset in `lists_`
  Dwarf_Addr base_address_ = 0;
};

}  // namespace livebytes
