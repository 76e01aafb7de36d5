// Finds the units of split DWARF, in a binary's .dwp package or in .dwo files inside its target's root.
#pragma once

#include "elf/binary.h"
#include "symbols/dwarf_file.h"

namespace livebytes {

// What the unit that stays in the binary tells of its other half.
struct Skeleton {
  std::uint64_t id = 0;
  std::string file_name;
  std::string build_folder;
  SectionPart addresses;
};

struct SplitUnit {
  std::unique_ptr<ElfFile> file;  // null if it is in the package
  std::unique_ptr<DwarfFile> dwarf;
  Dwarf_Die die{};
};

class SplitUnits {
 public:
  explicit SplitUnits(const Binary& binary) : binary_(binary) {}

  Result<SplitUnit> open(const Skeleton& skeleton);

 private:
  struct Package {
    DwarfSections sections;
    SectionPart index;
  };

  static Result<Package> read_package(const ElfFile& file);
  Result<SplitUnit> open_in_package(const Skeleton& skeleton);
  [[nodiscard]] Result<SplitUnit> open_in_file(const Skeleton& skeleton, const std::string& path) const;

  const Binary& binary_;
  std::optional<Result<Package>> package_;
};

}  // namespace livebytes
