#include "sources/bpf/plan/probe_plan.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "machine_code/exits.h"
#include "machine_code/placement.h"
#include "sources/bpf/plan/view_slots.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxFunctionBytes = 64 << 10;
class Planner {
 public:
  Planner(const Binary& binary, const PlanOptions& options) : binary_(binary), options_(options) {}

  ProbePlan plan() {
    FunctionChoice choice = choose_functions(binary_, options_);
    plan_.skipped = std::move(choice.warnings);
    plan_.has_hidden_allocator = choice.has_hidden_allocator;
    for (const auto& [address, chosen] : choice.functions) add_function(address, chosen);
    for (const auto& [address, planned] : probes_) plan_.probes.push_back(planned);
    std::stable_partition(plan_.probes.begin(), plan_.probes.end(),
                          [](const PlannedProbe& planned) { return !lb_has_result(&planned.probe); });
    return std::move(plan_);
  }

 private:
  // Only once glibc's free has returned can a block be seen to lie in its cache.
  [[nodiscard]] bool shows_cached_blocks(const lb_probe& probe) const {
    return options_.check && options_.return_probes && probe.operation == LB_OP_FREE &&
           probe.function >> LB_FAMILY_SHIFT == LB_FAMILY_GLIBC;
  }

  void add_function(std::uint64_t address, ChosenFunction chosen) {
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

  Status add_exits(std::uint64_t address, const ChosenFunction& chosen) {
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

}  // namespace livebytes
