#include "symbols/dwarf_sections.h"

#include <algorithm>

#include "elf/binary.h"

namespace livebytes {
namespace {

// With -fdebug-types-section, GCC gives each type in a .dwo file a section of the same name, before that of the code.
const Section* last_section_named(const ElfFile& file, const std::string& name) {
  const Section* found = debug_section(file, name);
  for (const Section& section : file.sections()) {
    if (found && section.name == found->name && section.type != SHT_NOBITS) found = &section;
  }
  return found;
}

}  // namespace

SectionPart SectionPart::slice(std::uint64_t offset, std::uint64_t size) const {
  SectionPart part = *this;
  part.bytes_ = bytes_.subspan(std::min<std::uint64_t>(offset, bytes_.size()));
  part.bytes_ = part.bytes_.first(std::min<std::uint64_t>(size, part.bytes_.size()));
  return part;
}

Bytes SectionPart::load(std::uint64_t offset, std::uint64_t size) const {
  if (offset >= bytes_.size()) return {};
  const Bytes wanted = bytes_.subspan(offset, std::min(size, bytes_.size() - offset));
  section_->load(wanted);
  return wanted;
}

std::uint64_t SectionPart::size_of_unit_at(std::uint64_t offset) const {
  ByteReader reader(load(offset, sizeof(std::uint32_t) + sizeof(std::uint64_t)));
  std::uint64_t length = reader.read<std::uint32_t>();
  if (length == UINT32_MAX) length = reader.read<std::uint64_t>();
  return reader.address() + std::min<std::uint64_t>(length, bytes_.size());
}

Result<DwarfSections> open_dwarf_sections(const ElfFile& file, std::string_view suffix) {
  DwarfSections sections;
  std::uint64_t inflation_left = kMaxInflatedBytes;
  for (const DwarfSectionName& known : kDwarfSections) {
    if (const Section* section = last_section_named(file, std::string(known.name).append(suffix)))
      sections.*known.part = SectionPart(LB_TRY(SectionCopy::open(file, *section, inflation_left)));
  }
  return sections;
}

}  // namespace livebytes
