#include "symbols/dwarf_file.h"

#include <dwarf.h>

#include <cstring>

#include "base/units.h"
#include "symbols/demangle.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMostUnits = 1 << 20;
constexpr std::uint64_t kMostKeptBytes = 16 << 20;
// Enough for one entry or name, even an entry that holds its names itself.
constexpr std::uint64_t kEntryBytes = 2 * kMaxNameLength;

// An ELF file whose sections have DWARF's names, and one byte each.
std::vector<char> make_headers() {
  struct {
    Elf64_Ehdr file;
    std::array<Elf64_Shdr, kDwarfSections.size() + 2> sections;
  } headers{};
  std::string names(1, '\0');
  for (std::size_t index = 0; index < kDwarfSections.size(); ++index) {
    headers.sections[index + 1] = {
        .sh_name = static_cast<Elf64_Word>(names.size()), .sh_type = SHT_PROGBITS, .sh_size = 1};
    names.append(kDwarfSections[index].name).push_back('\0');
  }
  headers.sections.back() = {.sh_type = SHT_STRTAB, .sh_offset = sizeof(headers), .sh_size = names.size()};
  headers.file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                  .e_type = ET_DYN,
                  .e_version = EV_CURRENT,
                  .e_shoff = sizeof(Elf64_Ehdr),
                  .e_ehsize = sizeof(Elf64_Ehdr),
                  .e_shentsize = sizeof(Elf64_Shdr),
                  .e_shnum = headers.sections.size(),
                  .e_shstrndx = headers.sections.size() - 1};
  std::vector<char> image(sizeof(headers) + names.size());
  std::memcpy(image.data(), &headers, sizeof(headers));
  names.copy(&image[sizeof(headers)], names.size());
  return image;
}

Error damaged_dwarf() { return Error(std::string("its DWARF is damaged (") + dwarf_errmsg(-1) + ")"); }

}  // namespace

std::uint64_t number_of(Dwarf_Die& die, unsigned attribute_name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, attribute_name, &attribute), &value) == 0 ? value : 0;
}

Result<std::unique_ptr<DwarfFile>> DwarfFile::open(DwarfSections sections, std::unique_ptr<DwarfFile> shared) {
  std::unique_ptr<DwarfFile> file(new DwarfFile());
  file->sections_ = std::move(sections);
  file->shared_ = std::move(shared);
  file->headers_ = make_headers();
  file->elf_.reset(elf_memory(file->headers_.data(), file->headers_.size()));
  for (std::size_t index = 0; index < kDwarfSections.size(); ++index) {
    const SectionPart& part = file->sections_.*kDwarfSections[index].part;
    if (kDwarfSections[index].is_loaded_whole) part.load();
    // libdw gets this same record from libelf, and only reads through it.
    Elf_Data* data = elf_getdata(elf_getscn(file->elf_.get(), index + 1), nullptr);
    if (!data) return Error(elf_errmsg(-1));
    data->d_buf = const_cast<std::uint8_t*>(part.bytes().data());
    data->d_size = part.bytes().size();
  }
  LB_TRY(file->check());
  file->dwarf_.reset(dwarf_begin_elf(file->elf_.get(), DWARF_C_READ, nullptr));
  if (!file->dwarf_) return damaged_dwarf();
  if (file->shared_) dwarf_setalt(file->get(), file->shared_->get());
  return file;
}

Status DwarfFile::visit_units(const std::function<void(Dwarf_Die&)>& visit) {
  constexpr std::uint64_t kMostKeptOfHeads = 256 << 10;
  const SectionPart& info = sections_.info;
  Dwarf_CU* unit = nullptr;
  for (std::uint64_t offset = 0, count = 0; offset < info.bytes().size(); offset += info.size_of_unit_at(offset)) {
    if (++count > kMostUnits) return Error("it has more than the limit of " + format_count(kMostUnits) + " units");
    info.section()->trim(kMostKeptOfHeads);
    info.load(offset, kEntryBytes);
    Dwarf_Die die;
    const int result = dwarf_get_units(get(), unit, &unit, nullptr, nullptr, &die, nullptr);
    LB_TRY(check());
    if (result != 0) return damaged_dwarf();
    if (die.addr) visit(die);
  }
  return {};
}

Bytes DwarfFile::load_unit(Dwarf_Die& unit) {
  const std::uint64_t offset = dwarf_dieoffset(&unit) - dwarf_cuoffset(&unit);
  return sections_.info.load(offset, sections_.info.size_of_unit_at(offset));
}

void DwarfFile::load_lines(Dwarf_Die& unit) {
  const std::uint64_t lines = number_of(unit, DW_AT_stmt_list);
  sections_.line.load(lines, sections_.line.size_of_unit_at(lines));
  // libdw puts it in front of the line table's paths.
  text_of(unit, DW_AT_comp_dir);
}

void DwarfFile::load_at(const void* start, std::uint64_t more) {
  for (const SectionPart* part : {&sections_.info, &sections_.str, &sections_.line}) {
    // An address outside the part gives an offset beyond its end.
    part->load(reinterpret_cast<std::uintptr_t>(start) - reinterpret_cast<std::uintptr_t>(part->bytes().data()),
               kEntryBytes + more);
  }
  if (shared_) shared_->load_at(start, more);
}

bool DwarfFile::follow(Dwarf_Die& die, unsigned attribute_name) {
  Dwarf_Attribute attribute;
  Dwarf_Die target;
  if (!dwarf_formref_die(dwarf_attr(&die, attribute_name, &attribute), &target)) return false;
  load_at(target.addr);
  die = target;
  return true;
}

std::string DwarfFile::text(const char* start) {
  if (!start) return "";
  load_at(start);
  return {start, strnlen(start, kMaxNameLength)};
}

std::string DwarfFile::text_of(Dwarf_Die& die, unsigned attribute_name) {
  Dwarf_Attribute attribute;
  return text(dwarf_formstring(dwarf_attr(&die, attribute_name, &attribute)));
}

void DwarfFile::trim() {
  for (const DwarfSectionName& known : kDwarfSections) {
    SectionCopy* section = (sections_.*known.part).section();
    if (section && !known.is_loaded_whole) section->trim(kMostKeptBytes);
  }
  if (shared_) shared_->trim();
}

Status DwarfFile::check() const {
  for (const DwarfSectionName& known : kDwarfSections) {
    const SectionCopy* section = (sections_.*known.part).section();
    if (section && section->failure()) return *section->failure();
  }
  return shared_ ? shared_->check() : Status();
}

}  // namespace livebytes
