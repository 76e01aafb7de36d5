// Lets libdw read untrusted DWARF. It is given copies of sections and never a file, so it unpacks nothing, opens no
// path that a target names, and reads nothing that a target can change.
#pragma once

#include <elfutils/libdw.h>

#include <functional>
#include <memory>

#include "symbols/dwarf_sections.h"

namespace livebytes {

// 0 if the entry lacks it.
std::uint64_t number_of(Dwarf_Die& die, unsigned attribute_name);

// Only what has been loaded of a section is there for libdw to see, and the rest reads as zeros.
class DwarfFile {
 public:
  // `shared` is what dwz moved out of it, or null. Its units must have been visited.
  static Result<std::unique_ptr<DwarfFile>> open(DwarfSections sections, std::unique_ptr<DwarfFile> shared = nullptr);

  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }
  [[nodiscard]] const DwarfSections& sections() const { return sections_; }

  // Call it once, first. Each unit's own entry is loaded during its visit.
  Status visit_units(const std::function<void(Dwarf_Die&)>& visit);

  // What these load stays until the next `trim`.
  Bytes load_unit(Dwarf_Die& unit);
  void load_lines(Dwarf_Die& unit);
  // An entry or a string that libdw has pointed to, and `more` bytes after it.
  void load_at(const void* start, std::uint64_t more = 0);
  // Moves to the entry that an attribute refers to, which may lie in another unit.
  bool follow(Dwarf_Die& die, unsigned attribute_name);
  // For a string that libdw has pointed to. It is cut to a bound, and empty for null.
  std::string text(const char* start);
  std::string text_of(Dwarf_Die& die, unsigned attribute_name);

  // Gives back the memory of sections of which much is loaded.
  void trim();
  // Fails if something that was needed could not be loaded.
  [[nodiscard]] Status check() const;

 private:
  DwarfFile() = default;

  DwarfSections sections_;
  std::unique_ptr<DwarfFile> shared_;
  std::vector<char> headers_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace livebytes
