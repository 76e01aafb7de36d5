#include "sources/bpf/plan/probe_plan.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.h"
#include "machine_code/exits.h"
#include "machine_code/placement.h"
#include "sources/bpf/plan/hidden_allocators.h"
#include "sources/bpf/plan/view_slots.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxFunctionBytes = 64 << 10;
constexpr const char* kUseResident = "install its debug symbols, or read the resident view, which needs none";

struct Definition {
  std::uint64_t address = 0;  // 0 if the binary has none
  std::uint64_t size = 0;
};

class Planner {
 public:
  Planner(const Binary& binary, const PlanOptions& options) : binary_(binary), options_(options) {}

  ProbePlan plan() {
    find_symbols();

    for (const auto& [address, chosen] : choose_functions()) add_function(address, chosen);
    for (const auto& [address, planned] : probes_) plan_.probes.push_back(planned);
    std::stable_partition(plan_.probes.begin(), plan_.probes.end(),
                          [](const PlannedProbe& planned) { return !lb_has_result(&planned.probe); });
    if (options_.views.contains(View::kHeap) && !plan_.views.contains(View::kHeap) && !is_python()) {
      if (const auto hidden = find_hidden_allocator(binary_.file)) {
        plan_.has_hidden_allocator = true;
        plan_.skipped.push_back(
            {binary_.path + " holds " + *hidden + ", which cannot be probed, so its blocks are not in the heap view",
             kUseResident});
      }
    }
    return std::move(plan_);
  }

 private:
  struct Chosen {
    lb_probe probe;
    std::uint64_t size;
  };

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
      plan_.skipped.push_back({"cannot read the symbols of " + binary_.path + ": " + read.error().message(), ""});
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

  // By address, as aliases abound.
  [[nodiscard]] std::map<std::uint64_t, Chosen> choose_functions() const {
    std::map<std::uint64_t, Chosen> chosen;
    for (std::size_t row = 0; row < options_.functions.size(); ++row) {
      const ProbedFunction& function = options_.functions[row];
      if (!applies(function)) continue;
      const Definition& definition = symbols_.at(function.symbol);
      Chosen first{function.probe, definition.size};
      first.probe.function = static_cast<__u16>(row | family_of(function) << LB_FAMILY_SHIFT);
      // If it may throw under any of its names, it may throw.
      chosen.emplace(definition.address, first).first->second.probe.flags |= function.probe.flags & LB_PROBE_EXITS;
    }
    return chosen;
  }

  // Only once glibc's free has returned can a block be seen to lie in its cache.
  [[nodiscard]] bool shows_cached_blocks(const lb_probe& probe) const {
    return options_.check && options_.return_probes && probe.operation == LB_OP_FREE &&
           probe.function >> LB_FAMILY_SHIFT == LB_FAMILY_GLIBC;
  }

  void add_function(std::uint64_t address, Chosen chosen) {
    lb_probe& probe = chosen.probe;
    const bool has_result = lb_has_result(&probe);
    if (has_result && !options_.return_probes) probe.flags |= LB_PROBE_EXITS;
    const auto code = binary_.file.read_memory(address, std::min(chosen.size, kMaxFunctionBytes));
    // The runtimes' calls also read arguments by position.
    const std::uint8_t arguments =
        probe.operation >= LB_OP_ACQUIRE
            ? UINT8_MAX
            : 1U << probe.size_argument | 1U << probe.count_argument | 1U << probe.pointer_argument;
    const Placement entry = place_entry_probe(code, address, binary_.file.cpu(), arguments);
    if (probe.flags & LB_PROBE_EXITS) {
      if (const Status added = add_exits(address, chosen); !added) {
        const std::string& name = options_.functions[lb_row_of(&probe)].symbol;
        plan_.skipped.push_back(
            {"calls of " + name + " in " + binary_.path + " are not seen: " + added.error().message(),
             "read the resident view"});
        return;
      }
    }
    // An entry takes the place of an exit at the same instruction.
    probes_.erase(entry.address);
    add_probe(entry.address, entry.emulated, probe,
              (has_result && !(probe.flags & LB_PROBE_EXITS)) || shows_cached_blocks(probe));
    if (const auto group = probe_group(probe)) plan_.views.insert(*group);
  }

  Status add_exits(std::uint64_t address, const Chosen& chosen) {
    if (binary_.file.section(".go.buildinfo") && chosen.probe.view == LB_SLOT_POOL)
      return Error("Go code is never probed");
    if (!exit_finder_) {
      exit_finder_.emplace(binary_.file, [this](const std::string& name) {
        const auto& rows = options_.functions;
        return std::any_of(rows.begin(), rows.end(), [&](const ProbedFunction& row) { return row.symbol == name; });
      });
    }
    for (const auto& [place, exit] : LB_TRY(exit_finder_->exits_of(address, chosen.size))) {
      add_probe(place, exit.emulated,
                {.operation = static_cast<__u8>(exit.operation),
                 .view = static_cast<__u8>(slot_of(*probe_group(chosen.probe))->slot),
                 .pointer_argument = exit.result_register,
                 .function = chosen.probe.function},
                false);
    }
    return {};
  }

  void add_probe(std::uint64_t address, bool emulated, lb_probe probe, bool probe_return) {
    if (!emulated) probe.flags |= LB_PROBE_STEPPED;
    const Segment* segment = binary_.file.segment_at(address);
    const auto offset = binary_.file.offset_of(address);
    if (offset && segment->executable) probes_.emplace(address, PlannedProbe{address, *offset, probe, probe_return});
  }

  const Binary& binary_;
  const PlanOptions& options_;
  std::unordered_map<std::string_view, Definition> symbols_;
  std::optional<ExitFinder> exit_finder_;
  std::map<std::uint64_t, PlannedProbe> probes_;
  ProbePlan plan_;
};

}  // namespace

ProbePlan plan_probes(const Binary& binary, const PlanOptions& options) { return Planner(binary, options).plan(); }

ViewSet fed_by_probes(ViewSet views) {
  std::erase_if(views, [](View view) { return slot_of(view) == nullptr; });
  return views;
}

View view_of(const lb_probe& probe) { return kViewSlots.at(probe.view).view; }

std::optional<View> probe_group(const lb_probe& probe) {
  if (probe.operation == LB_OP_STEP) return std::nullopt;
  return probe.view == LB_SLOT_PINNED ? View::kDevice : view_of(probe);
}

bool is_wanted(std::optional<View> group, const ViewSet& views) {
  return !group || views.contains(*group) || (*group == View::kDevice && views.contains(View::kPinned));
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
