#include "symbols/debug_info.h"

#include <dwarf.h>

#include <list>

#include "symbols/split_units.h"
#include "symbols/unit_functions.h"

namespace livebytes {
namespace {

// Each may hold a descriptor, and has the memory of a file of its own.
constexpr std::size_t kMostOpenSplitUnits = 32;

struct LineTable {
  Dwarf_Files* files = nullptr;
  Dwarf_Lines* rows = nullptr;
  std::size_t count = 0;
};

struct DwarfUnit {
  Dwarf_Die die;
  Dwarf_CU* previous = nullptr;
  bool lacks_split_unit = false;
  // Once they are needed:
  std::unique_ptr<UnitFunctions> functions;  // of the unit itself
  std::optional<LineTable> lines;            // empty if there are none
};

struct OpenSplitUnit {
  const DwarfUnit* skeleton;
  SplitUnit unit;
  std::unique_ptr<UnitFunctions> functions;
};

std::optional<LineTable> read_line_table(Dwarf* dwarf, DwarfUnit& unit) {
  LineTable table;
  std::uint8_t type = 0;
  dwarf_cu_info(unit.die.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr, nullptr);
  if (type != DW_UT_split_compile) {
    const bool read = dwarf_getsrclines(&unit.die, &table.rows, &table.count) == 0 &&
                      dwarf_getsrcfiles(&unit.die, &table.files, nullptr) == 0;
    return read ? std::optional(table) : std::nullopt;
  }
  // libdw takes a DWARF 4 skeleton that has children, as rustc's do, for a split unit, which has no lines.
  Dwarf_Off next = 0;
  Dwarf_CU* search_after = unit.previous;
  const bool read = dwarf_next_lines(dwarf, number_of(unit.die, DW_AT_stmt_list), &next, &search_after, &table.files,
                                     nullptr, &table.rows, &table.count) == 0;
  return read ? std::optional(table) : std::nullopt;
}

Dwarf_Line* row_at(const LineTable& table, std::uint64_t address) {
  std::size_t low = 0;
  for (std::size_t high = table.count; low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    Dwarf_Addr start = 0;
    dwarf_lineaddr(dwarf_onesrcline(table.rows, middle), &start);
    if (start <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  Dwarf_Line* row = low == 0 ? nullptr : dwarf_onesrcline(table.rows, low - 1);
  bool is_past_the_code = false;
  return row && dwarf_lineendsequence(row, &is_past_the_code) == 0 && !is_past_the_code ? row : nullptr;
}

Result<std::unique_ptr<DwarfFile>> open_shared_dwarf(const Binary& binary) {
  if (!binary.debug_or_file().section(".gnu_debugaltlink")) return std::unique_ptr<DwarfFile>();
  if (!binary.shared_debug) {
    return Error("the file that dwz made for it to share is missing")
        .with_hint("install all of its debug package, which has that file in a .dwz folder");
  }
  DwarfSections sections = LB_TRY(open_dwarf_sections(*binary.shared_debug));
  // It may hold only strings, which libdw does not take for DWARF.
  if (sections.info.bytes().empty()) sections.line = sections.str;
  auto shared = LB_TRY(DwarfFile::open(std::move(sections)));
  LB_TRY(shared->visit_units([](Dwarf_Die&) {}));
  return shared;
}

}  // namespace

class DebugInfo::State {
 public:
  explicit State(const Binary& binary) : split_units_(binary) {
    note(read_units(binary));
    unit_ranges_.finish();
  }

  std::vector<SourcePlace> places_at(std::uint64_t address) {
    const std::size_t* number = unit_ranges_.find(address);
    if (!number) return {};
    DwarfUnit& unit = units_[*number];
    file_->trim();
    file_->load_at(unit.die.addr);
    auto places = file_->check() ? places_in(unit, address) : std::vector<SourcePlace>();
    // What could not be loaded was read as zeros.
    if (!note(file_->check())) places.clear();
    return places;
  }

  std::optional<Error> problem;

 private:
  bool note(const Status& status) {
    if (!status && !problem) problem = status.error();
    return static_cast<bool>(status);
  }

  Status read_units(const Binary& binary) {
    auto shared = LB_TRY(open_shared_dwarf(binary));
    file_ = LB_TRY(DwarfFile::open(LB_TRY(open_dwarf_sections(binary.debug_or_file())), std::move(shared)));
    return file_->visit_units([&](Dwarf_Die& die) {
      if (dwarf_tag(&die) == DW_TAG_invalid) note(Error("its DWARF has a damaged unit"));
      unit_ranges_.add(UnitRanges(file_->sections(), die), die, units_.size());
      units_.push_back({die, units_.empty() ? nullptr : units_.back().die.cu});
    });
  }

  // The one used last is at the front.
  Result<OpenSplitUnit*> open_split_unit(DwarfUnit& unit, std::string file_name) {
    if (const auto open = std::ranges::find(open_, &unit, &OpenSplitUnit::skeleton); open != open_.end()) {
      open_.splice(open_.begin(), open_, open);
      return &open_.front();
    }
    const UnitRanges ranges(file_->sections(), unit.die);
    Skeleton skeleton{0, std::move(file_name), file_->text_of(unit.die, DW_AT_comp_dir), ranges.addresses()};
    dwarf_cu_info(unit.die.cu, nullptr, nullptr, nullptr, nullptr, &skeleton.id, nullptr, nullptr);
    SplitUnit split = LB_TRY(split_units_.open(skeleton));
    split.dwarf->load_at(split.die.addr);
    auto functions = std::make_unique<UnitFunctions>(*split.dwarf, split.die,
                                                     ranges.of_split_unit(split.dwarf->sections(), unit.die));
    if (open_.size() == kMostOpenSplitUnits) open_.pop_back();
    return &open_.emplace_front(OpenSplitUnit{&unit, std::move(split), std::move(functions)});
  }

  // Unset if it is not known which functions were inlined.
  std::optional<std::vector<UnitFunctions::Call>> calls_at(DwarfUnit& unit, std::uint64_t address) {
    std::string split_name = file_->text_of(unit.die, DW_AT_dwo_name) + file_->text_of(unit.die, DW_AT_GNU_dwo_name);
    const bool is_skeleton = !split_name.empty();
    if (is_skeleton && !unit.lacks_split_unit) {
      const auto split = open_split_unit(unit, std::move(split_name));
      DwarfFile* dwarf = split ? (*split)->unit.dwarf.get() : nullptr;
      if (dwarf) {
        dwarf->trim();
        auto calls = (*split)->functions->calls_at(address);
        if (dwarf->check()) return calls;
      }
      note(dwarf ? dwarf->check() : split.error());
      unit.lacks_split_unit = true;
    }
    // clang and rustc can keep the inlined calls in the skeleton too.
    if (is_skeleton && dwarf_haschildren(&unit.die) != 1) return std::nullopt;
    if (!unit.functions)
      unit.functions = std::make_unique<UnitFunctions>(*file_, unit.die, UnitRanges(file_->sections(), unit.die));
    return unit.functions->calls_at(address);
  }

  const LineTable& lines_of(DwarfUnit& unit) {
    if (!unit.lines && dwarf_hasattr(&unit.die, DW_AT_stmt_list)) {
      file_->load_lines(unit.die);
      unit.lines = read_line_table(file_->get(), unit);
      if (!unit.lines && note(file_->check())) note(Error("its DWARF has a damaged table of lines"));
    }
    return unit.lines ? *unit.lines : unit.lines.emplace();
  }

  std::vector<SourcePlace> places_in(DwarfUnit& unit, std::uint64_t address) {
    std::vector<SourcePlace> places;
    auto calls = calls_at(unit, address);
    // A line of an inlined function would be taken for one of the function that the symbols name.
    if (!calls) return places;
    const LineTable& table = lines_of(unit);

    SourcePlace place;
    if (Dwarf_Line* row = row_at(table, address)) {
      int line = 0;
      dwarf_lineno(row, &line);
      place = {.file = file_->text(dwarf_linesrc(row, nullptr, nullptr)), .line = static_cast<std::uint32_t>(line)};
    }
    if (calls->empty()) places.push_back(place);
    for (UnitFunctions::Call& call : *calls) {
      place.function = std::move(call.function);
      places.push_back(place);
      place.file = file_->text(dwarf_filesrc(table.files, call.call_file, nullptr, nullptr));
      place.line = static_cast<std::uint32_t>(call.call_line);
    }
    return places;
  }

  std::unique_ptr<DwarfFile> file_;
  SplitUnits split_units_;
  std::vector<DwarfUnit> units_;
  RangeIndex<std::size_t> unit_ranges_;
  std::list<OpenSplitUnit> open_;
};

DebugInfo::DebugInfo(const Binary& binary) : state_(std::make_unique<State>(binary)) {}
DebugInfo::~DebugInfo() = default;

std::unique_ptr<DebugInfo> DebugInfo::open(const Binary& binary) {
  return std::unique_ptr<DebugInfo>(has_dwarf(binary.debug_or_file()) ? new DebugInfo(binary) : nullptr);
}

std::vector<SourcePlace> DebugInfo::places_at(std::uint64_t address) { return state_->places_at(address); }

const std::optional<Error>& DebugInfo::problem() const { return state_->problem; }

}  // namespace livebytes
