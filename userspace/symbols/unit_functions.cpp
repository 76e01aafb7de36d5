#include "symbols/unit_functions.h"

#include <dwarf.h>

#include "symbols/demangle.h"

namespace livebytes {
namespace {

constexpr int kMaxDepth = 128;

template <typename Visit>
void for_each_child(Dwarf_Die& parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && dwarf_siblingof(&child, &child) == 0) {
  }
}

}  // namespace

UnitFunctions::UnitFunctions(DwarfFile& file, Dwarf_Die unit, UnitRanges ranges)
    : file_(file), ranges_(std::move(ranges)), unit_(file.load_unit(unit)) {
  index(unit, "", 0);
  functions_.finish();
}

void UnitFunctions::add_function(Dwarf_Die& die) {
  // libdw also tells where the last of several siblings ends.
  Dwarf_Die next{};
  dwarf_siblingof(&die, &next);
  const auto* end = next.addr ? static_cast<const std::uint8_t*>(next.addr) : unit_.data() + unit_.size();
  functions_.add(ranges_, die, {die, static_cast<std::uint64_t>(end - static_cast<const std::uint8_t*>(die.addr))});
}

void UnitFunctions::index(Dwarf_Die& parent, const std::string& scope, int depth) {
  if (depth > kMaxDepth || scope.size() > kMaxNameLength) return;
  for_each_child(parent, [&](Dwarf_Die& die) {
    const int tag = dwarf_tag(&die);
    const bool is_type = tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
    if (tag == DW_TAG_subprogram) {
      if (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)) add_function(die);
      if (!scope.empty() && !dwarf_hasattr(&die, DW_AT_linkage_name)) scopes_.emplace(die.addr, scope);
    }
    if ((is_type || tag == DW_TAG_namespace) && dwarf_haschildren(&die) == 1) {
      Dwarf_Die named = die;
      if (!dwarf_hasattr(&die, DW_AT_name)) file_.follow(named, DW_AT_specification);
      const std::string name = file_.text_of(named, DW_AT_name);
      const char* unnamed = is_type ? "{unnamed type}" : "(anonymous namespace)";
      index(die, scope + (name.empty() ? unnamed : name) + "::", depth + 1);
    } else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
      index(die, scope, depth + 1);
    }
    return true;
  });
}

std::string UnitFunctions::name_of(Dwarf_Die die) {
  std::string name;
  // The declaration, at the end of these links, is what lies in the scope.
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    const std::string linker_name = file_.text_of(die, DW_AT_linkage_name);
    if (linker_name.starts_with("_Z") || linker_name.starts_with("_R")) return function_name(linker_name);
    if (name.empty()) name = file_.text_of(die, DW_AT_name);
    if (!file_.follow(die, DW_AT_abstract_origin) && !file_.follow(die, DW_AT_specification)) break;
  }
  const auto scope = scopes_.find(die.addr);
  return (scope == scopes_.end() ? "" : scope->second) + name;
}

std::vector<UnitFunctions::Call> UnitFunctions::calls_at(std::uint64_t address) {
  const Function* function = functions_.find(address);
  if (!function) return {};
  Dwarf_Die scope = function->die;
  file_.load_at(scope.addr, function->bytes);
  std::vector<Call> calls{{name_of(scope)}};
  bool deeper = true;
  for (int depth = 0; deeper && depth < kMaxDepth; ++depth) {
    deeper = false;
    for_each_child(scope, [&](Dwarf_Die& die) {
      const int tag = dwarf_tag(&die);
      deeper = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) && ranges_.covers(die, address);
      if (deeper) scope = die;
      if (deeper && tag == DW_TAG_inlined_subroutine)
        calls.push_back({name_of(die), number_of(die, DW_AT_call_file), number_of(die, DW_AT_call_line)});
      return !deeper;
    });
  }
  std::ranges::reverse(calls);
  return calls;
}

}  // namespace livebytes
