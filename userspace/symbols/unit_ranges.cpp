#include "symbols/unit_ranges.h"

#include <dwarf.h>

namespace livebytes {
namespace {

constexpr int kMostListEntries = 1 << 20;
// A kind, and two numbers at their longest.
constexpr std::uint64_t kLongestListEntry = 21;

}  // namespace

UnitRanges::UnitRanges(const DwarfSections& sections, Dwarf_Die& unit) {
  dwarf_cu_info(unit.cu, &version_, nullptr, nullptr, nullptr, nullptr, nullptr, &offset_bytes_);
  lists_ = version_ < 5 ? sections.ranges : sections.rnglists;
  addresses_ = sections.addr.slice(number_of(unit, version_ < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base));
  table_of_lists_ = number_of(unit, DW_AT_rnglists_base);
  if (dwarf_lowpc(&unit, &base_address_) != 0) base_address_ = 0;
}

UnitRanges UnitRanges::of_split_unit(const DwarfSections& split, Dwarf_Die& skeleton) const {
  UnitRanges ranges = *this;
  if (version_ < 5) {
    ranges.lists_ = lists_.slice(number_of(skeleton, DW_AT_GNU_ranges_base));
  } else if (!split.rnglists.bytes().empty()) {
    ranges.lists_ = split.rnglists;
    ranges.table_of_lists_ = offset_bytes_ == 4 ? 12 : 20;  // just after the header
  }
  return ranges;
}

std::uint64_t UnitRanges::read_offset(const void* at) const {
  std::uint64_t offset = 0;
  if (at) std::memcpy(&offset, at, offset_bytes_ == 4 ? 4 : 8);
  return offset;
}

std::uint64_t UnitRanges::address_at(std::uint64_t index) const {
  return ByteReader(addresses_.load(index * sizeof(std::uint64_t), sizeof(std::uint64_t))).read<std::uint64_t>();
}

void UnitRanges::for_each(Dwarf_Die& die, const Visit& visit) const {
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  if (dwarf_highpc(&die, &end) == 0 && dwarf_lowpc(&die, &start) == 0) return visit(start, end);
  Dwarf_Attribute attribute;
  if (!dwarf_attr(&die, DW_AT_ranges, &attribute)) return;
  // libdw would check an offset against a section that a split unit does not have.
  std::uint64_t offset =
      attribute.form == DW_FORM_sec_offset ? read_offset(attribute.valp) : number_of(die, DW_AT_ranges);
  if (attribute.form == DW_FORM_rnglistx) {
    const Bytes slot = lists_.load(table_of_lists_ + offset * offset_bytes_, offset_bytes_);
    if (slot.size() != offset_bytes_) return;
    offset = table_of_lists_ + read_offset(slot.data());
  }
  version_ < 5 ? read_pairs(offset, visit) : read_entries(offset, visit);
}

bool UnitRanges::covers(Dwarf_Die& die, std::uint64_t address) const {
  bool found = false;
  for_each(die, [&](std::uint64_t start, std::uint64_t end) { found |= address >= start && address < end; });
  return found;
}

// Up to DWARF 4.
void UnitRanges::read_pairs(std::uint64_t offset, const Visit& visit) const {
  using Pair = std::array<std::uint64_t, 2>;
  std::uint64_t base = base_address_;
  for (int count = 0; count < kMostListEntries; ++count, offset += sizeof(Pair)) {
    const auto [start, end] = ByteReader(lists_.load(offset, sizeof(Pair))).read<Pair>();
    if (start == 0 && end == 0) return;
    if (start == UINT64_MAX) {
      base = end;
    } else {
      visit(base + start, base + end);
    }
  }
}

void UnitRanges::read_entries(std::uint64_t offset, const Visit& visit) const {
  std::uint64_t base = base_address_;
  for (int count = 0; count < kMostListEntries; ++count) {
    ByteReader reader(lists_.load(offset, kLongestListEntry), offset);
    const auto kind = reader.read<std::uint8_t>();
    const auto address = [&] {
      const bool is_indexed =
          kind == DW_RLE_base_addressx || kind == DW_RLE_startx_endx || kind == DW_RLE_startx_length;
      return is_indexed ? address_at(reader.uleb()) : reader.read<std::uint64_t>();
    };
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    switch (kind) {
      case DW_RLE_base_address:
      case DW_RLE_base_addressx:
        base = address();
        break;
      case DW_RLE_offset_pair:
        start = base + reader.uleb();
        end = base + reader.uleb();
        break;
      case DW_RLE_start_end:
      case DW_RLE_startx_endx:
        start = address();
        end = address();
        break;
      case DW_RLE_start_length:
      case DW_RLE_startx_length:
        start = address();
        end = start + reader.uleb();
        break;
      default:
        return;
    }
    if (reader.failed()) return;
    if (start < end) visit(start, end);
    offset = reader.address();
  }
}

}  // namespace livebytes
