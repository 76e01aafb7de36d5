#include "unwind/unwind_table.h"

#include <elf.h>

#include <algorithm>

#include "base/units.h"
#include "unwind/cfi_program.h"

namespace livebytes {
namespace {

constexpr std::uint16_t kUnknownRule = 0;
constexpr std::uint16_t kUnsupportedRule = 1;
// Covers the start-up code of the dynamic loaders, which calls every library's constructors.
constexpr std::uint64_t kEntryCodeBytes = 128;

// Takes rules in rising order of address.
class Rows {
 public:
  explicit Rows(std::uint64_t first_page) : next_page_(first_page) {}

  void add(std::uint64_t address, std::uint16_t rule) {
    for (; next_page_ <= address >> LB_PAGE_SHIFT; ++next_page_) {
      page_starts_.push_back(static_cast<std::uint32_t>(rows_.size()));
      rows_.push_back(current_);
    }
    if (rule == current_) return;
    current_ = rule;
    const auto low = static_cast<std::uint32_t>(address << 16);
    if ((rows_.back() & 0xffff0000) == low) rows_.pop_back();
    rows_.push_back(low | rule);
  }

  [[nodiscard]] std::size_t count() const { return rows_.size(); }

  void finish(UnwindTable& table) {
    table.page_count = static_cast<std::uint32_t>(page_starts_.size());
    page_starts_.push_back(static_cast<std::uint32_t>(rows_.size()));
    table.words.reserve(page_starts_.size() + rows_.size());
    for (const std::uint32_t start : page_starts_) table.words.push_back(start + table.page_count + 1);
    table.words.insert(table.words.end(), rows_.begin(), rows_.end());
  }

 private:
  std::uint64_t next_page_;
  std::uint16_t current_ = kUnknownRule;
  std::vector<std::uint32_t> page_starts_;
  std::vector<std::uint32_t> rows_;
};

void add_entry_code(std::vector<FrameEntry>& entries, std::uint64_t entry) {
  const auto next = std::partition_point(entries.begin(), entries.end(),
                                         [&](const FrameEntry& other) { return other.start <= entry; });
  if (entry == 0 || entry > LB_ADDRESS_MASK || (next != entries.begin() && std::prev(next)->end > entry)) return;
  const std::uint64_t end = std::min(entry + kEntryCodeBytes, next == entries.end() ? UINT64_MAX : next->start);
  entries.insert(next, {.start = entry, .end = end, .rule = {.cfa_kind = LB_CFA_FIRST_FRAME}});
}

// Without section headers, the header that the C++ runtime uses still leads to the section.
std::uint64_t eh_frame_address(const ElfFile& file) {
  const Segment* header = file.segment_of_type(PT_GNU_EH_FRAME);
  if (!header) return 0;
  const auto bytes = file.read_memory(header->address, 16);
  ByteReader reader(bytes, header->address);
  reader.take(1);
  const auto encoding = reader.read<std::uint8_t>();
  reader.take(2);
  const std::uint64_t address = read_encoded_pointer(reader, encoding);
  return reader.failed() ? 0 : address;
}

}  // namespace

RuleSet::RuleSet() {
  number_of({.cfa_kind = LB_CFA_UNKNOWN});
  number_of({.cfa_kind = LB_CFA_UNSUPPORTED});
}

std::uint16_t RuleSet::number_of(const lb_rule& rule) {
  if (const auto known = numbers_.find(rule); known != numbers_.end()) return known->second;
  if (rules_.size() == LB_MAX_RULES) return kUnsupportedRule;
  rules_.push_back(rule);
  return numbers_[rule] = static_cast<std::uint16_t>(rules_.size() - 1);
}

Result<UnwindTable> build_unwind_table(Bytes eh_frame, std::uint64_t address, Cpu cpu, std::uint64_t entry,
                                       std::span<const RuleRange> other_code) {
  EhFrame frame = LB_TRY(parse_eh_frame(eh_frame, address));
  for (const RuleRange& range : other_code)
    frame.entries.push_back({.start = range.start, .end = range.end, .rule = range.rule});
  if (!other_code.empty()) std::ranges::stable_sort(frame.entries, {}, &FrameEntry::start);
  add_entry_code(frame.entries, entry);
  UnwindTable table{.damaged = frame.damaged};
  if (frame.entries.empty()) return table;

  const std::uint64_t first = frame.entries.front().start;
  table.first_page = static_cast<std::uint32_t>(first >> LB_PAGE_SHIFT);
  RuleSet rules;
  Rows rows(table.first_page);
  const std::function add_row = [&](std::uint64_t from, const lb_rule& rule) {
    if (rows.count() <= kMaxTableRows) rows.add(from, rules.number_of(rule));
  };
  std::uint64_t covered = first;
  for (const FrameEntry& next : frame.entries) {
    if (next.start < covered) continue;
    if (next.end > LB_ADDRESS_MASK || next.end - first > kMaxCodeSpanBytes) {
      return Error("its unwind information spans more than the limit of " + format_bytes(kMaxCodeSpanBytes));
    }
    if (next.common) {
      run_cfi_program(next, cpu, add_row);
    } else {
      add_row(next.start, next.rule);
    }
    rows.add(covered = next.end, kUnknownRule);
    if (rows.count() > kMaxTableRows) {
      return Error("its unwind table has more than the limit of " + format_count(kMaxTableRows) + " rows");
    }
  }
  rows.finish(table);
  table.rules = rules.rules();
  return table;
}

Result<UnwindTable> build_unwind_table(const ElfFile& file) {
  const Section* section = file.section(".eh_frame");
  const std::uint64_t address = section ? section->address : eh_frame_address(file);
  std::vector<std::uint8_t> bytes;
  if (section) {
    bytes = LB_TRY(file.read(*section));
  } else if (address != 0) {
    bytes = file.read_memory(address, kMaxSectionBytes);
  }
  // Old linkers give every library an entry point, at whatever function comes first.
  const bool runs_first = file.segment_of_type(PT_INTERP) || !file.section(".init") || !file.section(".dynamic");
  return build_unwind_table(bytes, address, file.cpu(), runs_first ? file.entry() : 0, LB_TRY(go_rules(file)));
}

}  // namespace livebytes
