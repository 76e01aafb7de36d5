// The sections of DWARF that naming needs, whole or as one unit's share of them.
#pragma once

#include <array>

#include "elf/section_copy.h"

namespace livebytes {

// A stretch of a section, which is empty if the section is absent.
class SectionPart {
 public:
  SectionPart() = default;
  explicit SectionPart(std::shared_ptr<SectionCopy> section)
      : section_(std::move(section)), bytes_(section_->bytes()) {}

  // What has not been loaded reads as zeros.
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] SectionCopy* section() const { return section_.get(); }

  // These leave out what lies beyond the end.
  [[nodiscard]] SectionPart slice(std::uint64_t offset, std::uint64_t size = UINT64_MAX) const;
  Bytes load(std::uint64_t offset = 0, std::uint64_t size = UINT64_MAX) const;

  // The size of a unit or line table, which begins with its length.
  [[nodiscard]] std::uint64_t size_of_unit_at(std::uint64_t offset) const;

 private:
  std::shared_ptr<SectionCopy> section_;
  Bytes bytes_;
};

struct DwarfSections {
  SectionPart info, abbrev, str, str_offsets, line, line_str, addr, ranges, rnglists;
};

struct DwarfSectionName {
  std::string_view name;
  SectionPart DwarfSections::*part;
  bool is_loaded_whole;  // as only libdw knows which of it is needed
};

inline constexpr std::array<DwarfSectionName, 9> kDwarfSections{{
    {".debug_info", &DwarfSections::info, false},
    {".debug_abbrev", &DwarfSections::abbrev, true},
    {".debug_str", &DwarfSections::str, false},
    {".debug_str_offsets", &DwarfSections::str_offsets, true},
    {".debug_line", &DwarfSections::line, false},
    {".debug_line_str", &DwarfSections::line_str, true},
    {".debug_addr", &DwarfSections::addr, true},
    {".debug_ranges", &DwarfSections::ranges, false},
    {".debug_rnglists", &DwarfSections::rnglists, false},
}};

// `suffix` is ".dwo" for the files of split DWARF. The file must outlive the result.
Result<DwarfSections> open_dwarf_sections(const ElfFile& file, std::string_view suffix = "");

}  // namespace livebytes
