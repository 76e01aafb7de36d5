#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "symbols/demangle.h"
#include "symbols/dwarf_file.h"

namespace livebytes {
namespace {

constexpr int kMaxDepth = 128;

// Finds the entry that covers an address. libdw's own searches need .debug_aranges, or scan a whole unit each time.
class RangeIndex {
 public:
  void add(Dwarf_Die& die) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
      // The linker leaves the code that it discarded at address 0.
      if (start != 0 && start < end) ranges_.push_back({start, end, die});
    }
  }

  void finish() {
    std::stable_sort(ranges_.begin(), ranges_.end(), [](const Range& a, const Range& b) { return a.start < b.start; });
  }

  Dwarf_Die* find(std::uint64_t address) {
    const auto after = std::partition_point(ranges_.begin(), ranges_.end(),
                                            [&](const Range& range) { return range.start <= address; });
    if (after == ranges_.begin()) return nullptr;
    Range& range = *std::prev(after);
    return address < range.end ? &range.die : nullptr;
  }

 private:
  struct Range {
    std::uint64_t start;
    std::uint64_t end;
    Dwarf_Die die;
  };
  std::vector<Range> ranges_;
};

struct Unit {
  RangeIndex functions;
  // The scopes of functions that have no linker name to tell them.
  std::unordered_map<const void*, std::string> scopes;
};

std::string bounded(const char* text) { return text ? std::string(text, strnlen(text, kMaxNameLength)) : ""; }

std::uint64_t number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

template <typename Visit>
void for_each_child(Dwarf_Die& parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && dwarf_siblingof(&child, &child) == 0) {
  }
}

void index_functions(Dwarf_Die& parent, const std::string& scope, int depth, Unit& unit) {
  if (depth > kMaxDepth || scope.size() > kMaxNameLength) return;
  for_each_child(parent, [&](Dwarf_Die& die) {
    const int tag = dwarf_tag(&die);
    const bool is_type = tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
    if (tag == DW_TAG_subprogram) {
      unit.functions.add(die);
      if (!scope.empty() && !dwarf_hasattr(&die, DW_AT_linkage_name)) unit.scopes.emplace(die.addr, scope);
    }
    if (is_type || tag == DW_TAG_namespace) {
      const std::string name = bounded(dwarf_diename(&die));
      const char* unnamed = is_type ? "{unnamed type}" : "(anonymous namespace)";
      index_functions(die, scope + (name.empty() ? unnamed : name) + "::", depth + 1, unit);
    } else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
      index_functions(die, scope, depth + 1, unit);
    }
    return true;
  });
}

std::string name_of(Dwarf_Die die, const Unit& unit) {
  Dwarf_Attribute attribute;
  const std::string linker_name = bounded(dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_linkage_name, &attribute)));
  if (linker_name.starts_with("_Z") || linker_name.starts_with("_R")) return function_name(linker_name);
  // The declaration, at the end of these links, is what lies in the scope.
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    if (!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) && !dwarf_attr(&die, DW_AT_specification, &attribute))
      break;
    if (!dwarf_formref_die(&attribute, &die)) break;
  }
  const auto scope = unit.scopes.find(die.addr);
  return (scope == unit.scopes.end() ? "" : scope->second) + bounded(dwarf_diename(&die));
}

// The function, then each inlined call inside it that covers the address.
std::vector<Dwarf_Die> inlined_chain(const Dwarf_Die& function, std::uint64_t address) {
  std::vector<Dwarf_Die> chain{function};
  Dwarf_Die scope = function;
  bool deeper = true;
  for (int depth = 0; deeper && depth < kMaxDepth; ++depth) {
    deeper = false;
    for_each_child(scope, [&](Dwarf_Die& die) {
      const int tag = dwarf_tag(&die);
      deeper = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) && dwarf_haspc(&die, address) == 1;
      if (deeper) scope = die;
      if (deeper && tag == DW_TAG_inlined_subroutine) chain.push_back(die);
      return !deeper;
    });
  }
  return chain;
}

}  // namespace

struct DebugInfo::State {
  std::unique_ptr<DwarfFile> shared;
  std::unique_ptr<DwarfFile> main;
  RangeIndex unit_ranges;
  std::unordered_map<const void*, Unit> units;
};

DebugInfo::DebugInfo() : state_(std::make_unique<State>()) {}
DebugInfo::~DebugInfo() = default;

std::unique_ptr<DebugInfo> DebugInfo::open(const Binary& binary) {
  const ElfFile& file = binary.debug_or_file();
  if (!file.section(".debug_info")) return nullptr;
  std::unique_ptr<DebugInfo> info(new DebugInfo());
  State& state = *info->state_;
  if (binary.shared_debug) state.shared = std::make_unique<DwarfFile>(*binary.shared_debug);
  // Given none, libdw would open whatever path the file names, outside the target's root.
  if (file.section(".gnu_debugaltlink") && !(state.shared && state.shared->get())) return nullptr;
  state.main = std::make_unique<DwarfFile>(file);
  Dwarf* dwarf = state.main->get();
  if (!dwarf) return nullptr;
  if (state.shared) dwarf_setalt(dwarf, state.shared->get());

  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    if (die.addr) state.unit_ranges.add(die);
  }
  state.unit_ranges.finish();
  return info;
}

std::vector<SourcePlace> DebugInfo::places_at(std::uint64_t address) {
  Dwarf_Die* unit_die = state_->unit_ranges.find(address);
  if (!unit_die || !state_->main->intact() || (state_->shared && !state_->shared->intact())) return {};
  const auto [entry, is_new] = state_->units.try_emplace(unit_die->addr);
  Unit& unit = entry->second;
  if (is_new) {
    index_functions(*unit_die, "", 0, unit);
    unit.functions.finish();
  }

  SourcePlace place;
  if (Dwarf_Line* row = dwarf_getsrc_die(unit_die, address)) {
    int line = 0;
    dwarf_lineno(row, &line);
    place = {.file = bounded(dwarf_linesrc(row, nullptr, nullptr)), .line = static_cast<std::uint32_t>(line)};
  }
  const Dwarf_Die* function = unit.functions.find(address);
  if (!function) return {place};

  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit_die, &files, nullptr);
  std::vector<SourcePlace> places;
  for (std::vector<Dwarf_Die> chain = inlined_chain(*function, address); !chain.empty(); chain.pop_back()) {
    Dwarf_Die& die = chain.back();
    place.function = name_of(die, unit);
    places.push_back(place);
    place.file = bounded(dwarf_filesrc(files, number_of(die, DW_AT_call_file), nullptr, nullptr));
    place.line = static_cast<std::uint32_t>(number_of(die, DW_AT_call_line));
  }
  return places;
}

}  // namespace livebytes
