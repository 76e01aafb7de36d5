#include "sources/bpf/plan/function_choice.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "elf/symbol_table.h"
#include "sources/bpf/plan/hidden_allocators.h"

namespace livebytes {
namespace {

constexpr const char* kUseResident = "install its debug symbols, or read the resident view, which needs none";

struct Definition {
  std::uint64_t address = 0;  // 0 if the binary has none
  std::uint64_t size = 0;
};

class Chooser {
 public:
  Chooser(const Binary& binary, const PlanOptions& options) : binary_(binary), options_(options) {}

  FunctionChoice choose() {
    find_symbols();
    choice_.functions = match_rows();
    const auto feeds_heap = [](const auto& chosen) { return probe_group(chosen.second.probe) == View::kHeap; };
    if (options_.views.contains(View::kHeap) && std::ranges::none_of(choice_.functions, feeds_heap) && !is_python()) {
      if (const auto hidden = find_hidden_allocator(binary_.file)) {
        choice_.has_hidden_allocator = true;
        choice_.warnings.push_back(
            {binary_.path + " holds " + *hidden + ", which cannot be probed, so its blocks are not in the heap view",
             kUseResident});
      }
    }
    return std::move(choice_);
  }

 private:
  [[nodiscard]] bool defines(std::string_view name) const { return symbols_.at(name).address != 0; }
  [[nodiscard]] bool is_python() const { return defines("_PyRuntime"); }

  // Under PYTHONMALLOC=malloc, the heap's probes feed the python view.
  [[nodiscard]] ViewSet fed_views() const {
    ViewSet views = options_.views;
    if (views.contains(View::kPython)) views.insert(View::kHeap);
    return views;
  }

  void find_symbols() {
    symbols_["_PyRuntime"];

    std::vector<std::string_view> patterns;
    for (const ProbedFunction& function : options_.functions) {
      symbols_[function.symbol];
      if (function.symbol.ends_with('*')) patterns.push_back(function.symbol);
      if (!function.marker.empty()) symbols_[function.marker];
    }
    const auto note = [&](const Symbol& symbol) {
      auto wanted = symbols_.find(symbol.name);
      for (const std::string_view pattern : patterns) {
        // A dot starts the name of a part or a copy that the compiler made.
        if (symbol.name.starts_with(pattern.substr(0, pattern.size() - 1)) &&
            symbol.name.find('.') == std::string_view::npos) {
          wanted = symbols_.find(pattern);
        }
      }
      if (wanted == symbols_.end() || (!symbol.function && symbol.name != "_PyRuntime")) return;
      if (wanted->second.address == 0 || symbol.global) wanted->second = {symbol.address, symbol.size};
    };
    Status read = for_each_symbol(binary_.file, note);
    // The dynamic loader's debug file names a private malloc that only passes calls on.
    const bool is_loader = base_name(binary_.path).starts_with("ld-");
    if (read && binary_.debug && !defines("malloc") && !is_loader) read = for_each_symbol(*binary_.debug, note);
    if (!read)
      choice_.warnings.push_back({"cannot read the symbols of " + binary_.path + ": " + read.error().message(), ""});
  }

  [[nodiscard]] bool applies(const ProbedFunction& function) const {
    // CPython's own copy of mimalloc is inlined into its callers, so its frees could not be seen.
    const bool inlined = is_python() && (function.symbol.starts_with("mi_") || function.marker == "mi_malloc");
    return is_wanted(probe_group(function.probe), fed_views()) && defines(function.symbol) && !inlined &&
           (function.marker.empty() || defines(function.marker)) &&
           base_name(binary_.path).starts_with(function.library);
  }

  [[nodiscard]] std::size_t family_of(const ProbedFunction& function) const {
    const std::string_view name = function.symbol;
    if (function.probe.view != LB_SLOT_HEAP) return LB_FAMILY_UNKNOWN;
    const auto is = [&](const char* prefix, const char* marker) { return name.starts_with(prefix) || defines(marker); };
    if (name.starts_with("_rjem_") || is("je_", "mallctl")) return LB_FAMILY_JEMALLOC;
    if (defines("malloc_info") && (name.starts_with("tc_") || name.starts_with("mi_"))) return LB_FAMILY_UNKNOWN;
    if (defines("malloc_info")) return LB_FAMILY_GLIBC;
    if (is("tc_", "tc_malloc")) return LB_FAMILY_TCMALLOC;
    return is("mi_", "mi_malloc") ? LB_FAMILY_MIMALLOC : LB_FAMILY_UNKNOWN;
  }

  [[nodiscard]] std::map<std::uint64_t, ChosenFunction> match_rows() const {
    std::map<std::uint64_t, ChosenFunction> chosen;
    for (std::size_t row = 0; row < options_.functions.size(); ++row) {
      const ProbedFunction& function = options_.functions[row];
      if (!applies(function)) continue;
      const Definition& definition = symbols_.at(function.symbol);
      ChosenFunction first{function.probe, definition.size, function.symbol};
      first.probe.function = static_cast<__u16>(row | family_of(function) << LB_FAMILY_SHIFT);
      // If it may throw under any of its names, it may throw.
      chosen.emplace(definition.address, first).first->second.probe.flags |= function.probe.flags & LB_PROBE_EXITS;
    }
    return chosen;
  }

  const Binary& binary_;
  const PlanOptions& options_;
  std::unordered_map<std::string_view, Definition> symbols_;
  FunctionChoice choice_;
};

}  // namespace

FunctionChoice choose_functions(const Binary& binary, const PlanOptions& options) {
  return Chooser(binary, options).choose();
}

std::vector<Warning> missing_probe_warnings(const ViewSet& wanted, const ViewSet& probed) {
  std::vector<Warning> warnings;
  if (wanted.contains(View::kHeap) && !probed.contains(View::kHeap)) {
    warnings.push_back({"no allocator was found to probe, so its heap is not seen", kUseResident});
  }
  if (wanted.contains(View::kPool) && !probed.contains(View::kPool)) {
    warnings.push_back({"it has none of the functions given with --allocator", "check their names with nm"});
  }
  return warnings;
}

}  // namespace livebytes
