#include "symbols/split_units.h"

#include <dwarf.h>

#include <bit>
#include <cerrno>

#include "base/files.h"
#include "base/text.h"

namespace livebytes {
namespace {

// Versions 2, GNU's for DWARF 4, and 5 differ only in what some columns mean.
struct PackageIndexHeader {
  std::uint16_t version;
  std::uint16_t padding;
  std::uint32_t columns;
  std::uint32_t units;
  std::uint32_t slots;
};

constexpr std::uint32_t kMostColumns = 16;
constexpr std::uint32_t kMostSlotsTried = 1 << 16;

template <typename T>
T value_at(const SectionPart& part, std::uint64_t offset) {
  return ByteReader(part.load(offset, sizeof(T))).read<T>();
}

// Counted from 1; 0 if there is none.
std::uint32_t find_row(const SectionPart& index, std::uint64_t slots, std::uint64_t id) {
  const std::uint64_t ids = sizeof(PackageIndexHeader);
  const std::uint64_t rows = ids + slots * sizeof(std::uint64_t);
  const std::uint64_t stride = (id >> 32) | 1;
  for (std::uint64_t tried = 0; tried < std::min<std::uint64_t>(slots, kMostSlotsTried); ++tried) {
    const std::uint64_t slot = (id + tried * stride) & (slots - 1);
    const auto row = value_at<std::uint32_t>(index, rows + slot * sizeof(std::uint32_t));
    if (row == 0 || value_at<std::uint64_t>(index, ids + slot * sizeof(id)) == id) return row;
  }
  return 0;
}

SectionPart DwarfSections::*part_in_column(std::uint32_t kind, int version) {
  constexpr std::uint32_t kRangeLists = 8;
  if (kind == DW_SECT_INFO) return &DwarfSections::info;
  if (kind == DW_SECT_ABBREV) return &DwarfSections::abbrev;
  if (kind == DW_SECT_STR_OFFSETS) return &DwarfSections::str_offsets;
  return kind == kRangeLists && version == 5 ? &DwarfSections::rnglists : nullptr;
}

Result<SplitUnit> read_split_unit(DwarfSections sections, const Skeleton& skeleton) {
  sections.addr = skeleton.addresses;
  // Lines and the names of files are the skeleton's.
  sections.line = {};
  SplitUnit split{.dwarf = LB_TRY(DwarfFile::open(std::move(sections)))};
  LB_TRY(split.dwarf->visit_units([&](Dwarf_Die& unit) {
    std::uint8_t type = 0;
    std::uint64_t id = 0;
    dwarf_cu_info(unit.cu, nullptr, &type, nullptr, nullptr, &id, nullptr, nullptr);
    if (id == skeleton.id && type != DW_UT_split_type) split.die = unit;
  }));
  if (!split.die.addr) return Error("it is of another build");
  return split;
}

// A unit's share of a package's sections, by the package's .debug_cu_index. Unset if it has no such unit.
std::optional<DwarfSections> find_in_package(const DwarfSections& package, const SectionPart& index, std::uint64_t id) {
  const auto header = value_at<PackageIndexHeader>(index, 0);
  if ((header.version != 2 && header.version != 5) || header.columns > kMostColumns ||
      !std::has_single_bit(header.slots))
    return std::nullopt;
  const std::uint64_t row = find_row(index, header.slots, id);
  if (row == 0 || row > header.units) return std::nullopt;

  // A row of each column's kind comes first, then each unit's offsets, then each one's sizes.
  const std::uint64_t table = sizeof(header) + header.slots * (sizeof(std::uint64_t) + sizeof(std::uint32_t));
  DwarfSections share{.str = package.str};
  for (std::uint32_t column = 0; column < header.columns; ++column) {
    const auto cell = [&](std::uint64_t in_row) {
      return value_at<std::uint32_t>(index, table + (in_row * header.columns + column) * sizeof(std::uint32_t));
    };
    if (const auto part = part_in_column(cell(0), header.version))
      share.*part = (package.*part).slice(cell(row), cell(header.units + row));
  }
  return share;
}

}  // namespace

Result<SplitUnits::Package> SplitUnits::read_package(const ElfFile& file) {
  const Section* index = debug_section(file, ".debug_cu_index");
  if (!index) return Error("it has no index");
  std::uint64_t inflation_left = kMaxSectionBytes;
  Package package{LB_TRY(open_dwarf_sections(file, ".dwo"))};
  package.index = SectionPart(LB_TRY(SectionCopy::open(file, *index, inflation_left)));
  return package;
}

Result<SplitUnit> SplitUnits::open_in_package(const Skeleton& skeleton) {
  if (!package_) package_ = read_package(*binary_.package);
  const Result<Package>& package = *package_;
  if (!package) return package.error();
  auto share = find_in_package(package->sections, package->index, skeleton.id);
  if (const auto& failure = package->index.section()->failure()) return *failure;
  if (!share) return Error("it lacks " + std::string(base_name(skeleton.file_name)) + " of this build");
  return read_split_unit(std::move(*share), skeleton);
}

Result<SplitUnit> SplitUnits::open_in_file(const Skeleton& skeleton, const std::string& path) const {
  if (!binary_.root) return Error::from_errno(ENOENT, "open " + path);
  auto file = std::make_unique<ElfFile>(LB_TRY(open_elf(path_of_descriptor(binary_.root.get()), path)));
  auto sections = open_dwarf_sections(*file, ".dwo");
  auto split = sections ? read_split_unit(sections.take(), skeleton) : sections.error();
  if (!split) return split.error().with_context(path);
  split->file = std::move(file);
  return split;
}

Result<SplitUnit> SplitUnits::open(const Skeleton& skeleton) {
  // What was found but is of no use says more than what is absent.
  std::optional<Error> problem;
  if (binary_.package) {
    auto split = open_in_package(skeleton);
    if (split) return split;
    problem = split.error().with_context("its .dwp file");
  }
  const std::string& name = skeleton.file_name;
  const std::string folder = binary_.folder();
  const std::string built_in = (skeleton.build_folder.starts_with('/') ? "" : folder) + skeleton.build_folder + "/";
  for (const std::string& path :
       {name.starts_with('/') ? name : built_in + name, folder + name, folder + std::string(base_name(name))}) {
    auto split = open_in_file(skeleton, path);
    if (split) return split;
    if (!problem || (problem->code() == ENOENT && split.error().code() != ENOENT)) problem = split.error();
  }
  if (!problem->hint().empty()) return *problem;
  return problem->with_hint("put this build's .dwo files beside it, or its package at " + binary_.path + ".dwp");
}

}  // namespace livebytes
