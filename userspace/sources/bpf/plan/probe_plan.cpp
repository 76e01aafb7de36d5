#include "sources/bpf/plan/probe_plan.h"

#include <algorithm>

#include "golang/version.h"
#include "machine_code/large_frees.h"
#include "sources/bpf/plan/object_probes.h"
#include "sources/bpf/plan/view_slots.h"

namespace livebytes {
namespace {

// Below this, too many of the wanted blocks are those of glibc's cache for the analysis to be worth its time.
constexpr std::uint64_t kLeastLargeBytes = 1024;
constexpr std::size_t kMaxHelpers = 1024;

bool is_runtime_call(const lb_probe& probe) { return probe.operation >= LB_OP_ACQUIRE; }
bool is_glibc(const lb_probe& probe) { return lb_family_of(probe.function) == LB_FAMILY_GLIBC; }

std::uint8_t arguments_of(const lb_probe& probe) {
  // These also read arguments by position.
  if (is_runtime_call(probe) || probe.operation == LB_OP_REPORT) return UINT8_MAX;
  return 1U << probe.size_argument | 1U << probe.count_argument | 1U << probe.pointer_argument;
}

EndRule end_rule_of(const lb_probe& probe) {
  if (is_runtime_call(probe) || probe.operation == LB_OP_FREE || probe.flags & LB_PROBE_OUT_POINTER)
    return EndRule::kAfterStores;
  return probe.flags & LB_PROBE_THROWS ? EndRule::kAfterFailures : EndRule::kOnceSettled;
}

class Planner {
 public:
  Planner(const Binary& binary, const PlanOptions& options)
      : binary_(binary), options_(options), choice_(choose_functions(binary, options)) {}

  ProbePlan plan() && {
    plan_.skipped = std::move(choice_.warnings);
    plan_.has_hidden_allocator = choice_.has_hidden_allocator;
    if (choice_.functions.empty()) return std::move(plan_);
    index_ = std::make_unique<CodeIndex>(make_index());
    if (std::ranges::any_of(choice_.functions, [](const auto& chosen) { return is_glibc(chosen.second.probe); }))
      note_glibcs_abort();

    // Functions share helpers, whose probes are placed once. Those placed by the strictest rule serve all.
    std::vector<std::pair<std::uint64_t, ChosenFunction>> functions(choice_.functions.begin(), choice_.functions.end());
    std::ranges::stable_sort(functions, {}, [](const auto& function) { return end_rule_of(function.second.probe); });
    for (const auto& [address, function] : functions) add_function(address, function);

    for (const auto& [address, point] : points_) {
      const auto offset = binary_.file.offset_of(address);
      if (offset && binary_.file.segment_at(address)->executable) plan_.probes.push_back({address, *offset, point});
    }
    std::stable_partition(plan_.probes.begin(), plan_.probes.end(), [](const PlannedProbe& planned) {
      return planned.point.begins == LB_BEGINS_NEVER || !lb_has_result(&planned.point.probe);
    });
    return std::move(plan_);
  }

 private:
  // The probes of one function, with those of its helpers.
  struct Probes {
    Points points;
    Method method = Method::kEntry;
    bool stepped = false;
    bool escapes = false;
  };

  // A function that marks a moment needs only its entry found. It may lie in a library so large that indexing it is
  // slow.
  [[nodiscard]] CodeIndex make_index() const {
    const auto is_mark = [](const auto& chosen) {
      return marks_a_moment(chosen.second.probe) && chosen.second.size != 0;
    };
    if (!std::ranges::all_of(choice_.functions, is_mark)) return CodeIndex(binary_.file);
    const auto read = [this](std::uint64_t address, std::uint64_t size) {
      return binary_.file.read_memory(address, size);
    };
    return {binary_.file.cpu(), read, {}};
  }

  [[nodiscard]] bool is_probed(const Destination& destination) const {
    if (destination.address) {
      const auto found = choice_.functions.find(*destination.address);
      return found != choice_.functions.end() && !marks_a_moment(found->second.probe) &&
             found->second.probe.operation != LB_OP_REPORT;
    }
    // Whether a row with a condition applies depends on the file that the loader will choose.
    return std::ranges::any_of(options_.functions, [&](const ProbedFunction& row) {
      return row.symbol == destination.symbol && row.condition == Condition::kNone && row.marker.empty() &&
             row.probe.operation != LB_OP_END && is_wanted(probe_group(row.probe), options_.views);
    });
  }

  // glibc's failed assertions call the function that __libc_fatal does. It has no symbol, and until 2.37 could return.
  void note_glibcs_abort() {
    (void)for_each_symbol(binary_.file, [this](const Symbol& symbol) {
      if (symbol.name != "__libc_fatal") return;
      const auto code = index_->code_of({symbol.address, symbol.address + symbol.size});
      if (!code) return;
      const auto call = std::ranges::find(*code, Flow::kCall, &Instruction::flow);
      if (call != code->end() && call->target) index_->note_aborts(*call->target);
    });
  }

  // Only once glibc's free has ended can a block be seen to lie in its cache.
  [[nodiscard]] bool needs_end(const lb_probe& probe) const {
    return lb_has_result(&probe) || (options_.check && probe.operation == LB_OP_FREE && is_glibc(probe));
  }

  // CPython's functions and the device runtimes' often jump through a table to the code that does the work.
  [[nodiscard]] bool may_probe_return(const lb_probe& probe) const {
    return options_.return_probes && lb_has_result(&probe) && (is_runtime_call(probe) || probe.view == LB_SLOT_PYTHON);
  }

  [[nodiscard]] CallShape shape_of(const lb_probe& probe) const {
    const auto& registers = convention_of(binary_.file.cpu()).arguments;
    CallShape shape{.arguments = arguments_of(probe),
                    .begins_at_entry = probe.operation != LB_OP_ALLOCATE || probe.view != LB_SLOT_HEAP,
                    .is_leaf = (probe.flags & LB_PROBE_LEAF) != 0,
                    .may_hand_over = !lb_copies_string(&probe),
                    .end_rule = end_rule_of(probe)};
    if (probe.flags & LB_PROBE_OUT_POINTER) shape.out_pointer = registers.at(probe.pointer_argument);
    if (shape.is_leaf && probe.count_argument == LB_NO_ARGUMENT && options_.min_size >= kLeastLargeBytes) {
      shape.assumptions = {.least_size = options_.min_size,
                           .size = registers.at(probe.size_argument),
                           .glibc = is_glibc(probe) ? index_.get() : nullptr};
    }
    return shape;
  }

  Result<const Placement*> helper_at(std::uint64_t address, EndRule rule) {
    if (const auto known = helpers_.find(address); known != helpers_.end()) return &known->second;
    if (helpers_.size() == kMaxHelpers) return Error("it has too much code");
    const FlowGraph graph = LB_TRY(build_flow_graph(*index_, address, 0, is_probed_));
    return &(helpers_[address] = LB_TRY(place_end_probes(graph, rule)));
  }

  Status add_helpers(const lb_probe& probe, const Placement& own, Probes& probes) {
    std::vector<std::uint64_t> pending = own.helpers;
    std::set<std::uint64_t> seen;
    while (!pending.empty()) {
      const std::uint64_t address = pending.back();
      pending.pop_back();
      if (!seen.insert(address).second) continue;
      const Placement& placement = *LB_TRY(helper_at(address, end_rule_of(probe)));
      for (const auto& [place, point] : placement.points) add_point(probes.points, place, point);
      pending.insert(pending.end(), placement.helpers.begin(), placement.helpers.end());
      probes.escapes |= placement.escapes;
      probes.stepped |= !own.has_usual_end && placement.usually_stepped;
    }
    return {};
  }

  Result<Probes> place_with_ends(const lb_probe& probe, const FlowGraph& graph) {
    if (golang::holds_go(binary_.file) && probe.view == LB_SLOT_POOL) return Error("Go code is never probed");
    Placement own = LB_TRY(place_call_probes(graph, shape_of(probe)));
    const auto is_stepped = [](const auto& placed) { return placed.second.stepped != 0; };
    if (probe.operation == LB_OP_FREE && std::ranges::any_of(own.points, is_stepped))
      own = LB_TRY(place_call_probes(ended_by_last_calls(graph), shape_of(probe)));
    const Method method = own.points.empty()                           ? Method::kOtherFunction
                          : own.leaves_out_small && !own.has_usual_end ? Method::kLargeOnly
                          : own.usually_one_trap                       ? Method::kExit
                                                                       : Method::kEntryAndExit;
    Probes probes{own.points, method, own.usually_stepped, own.escapes};
    LB_TRY(add_helpers(probe, own, probes));
    return probes;
  }

  Probes place_entry(std::uint64_t address, const lb_probe& probe, const Result<FlowGraph>& graph, Method method) {
    if (graph && probe.operation == LB_OP_FREE && is_glibc(probe) && options_.min_size >= kLeastLargeBytes) {
      if (auto points = place_large_free_probes(*index_, *graph, options_.min_size, is_probed_))
        return {std::move(*points), Method::kLargeOnly};
    }
    const auto entry = graph ? place_entry_probe(*graph, arguments_of(probe), method == Method::kReturnProbe)
                             : Points::value_type(address, point_at_entry(binary_.file.cpu()));
    return {{entry}, method, entry.second.stepped != 0};
  }

  // The heap's probes also take out a tensor's block.
  bool only_jumps_to_free(const lb_probe& probe, const FlowGraph& graph) {
    if (probe.view != LB_SLOT_TENSOR || probe.operation != LB_OP_FREE) return false;
    NodeId id = graph.entry;
    const auto does_nothing = [](const Instruction* first) {
      return first->flow == Flow::kNext && first->effects.empty() && first->clobbers == 0;
    };
    if (does_nothing(graph[id].instruction)) id = graph[id].next.front();
    const Instruction* jump = graph[id].instruction;
    return jump && jump->flow == Flow::kJump && graph[graph[id].next.front()].kind == NodeKind::kHandOver &&
           index_->follow(*jump).symbol == "free";
  }

  Result<Probes> place(std::uint64_t address, const lb_probe& probe, const Result<FlowGraph>& graph) {
    if (graph && only_jumps_to_free(probe, *graph)) return Probes{.method = Method::kOtherFunction};
    if (!needs_end(probe)) return place_entry(address, probe, graph, Method::kEntry);
    Result<Probes> probes = graph ? place_with_ends(probe, *graph) : graph.error();
    if ((!probes || probes->escapes) && may_probe_return(probe))
      return place_entry(address, probe, graph, Method::kReturnProbe);
    return probes;
  }

  void note_allocator_code(const FlowGraph& graph, int depth = 0) {
    constexpr int kMaxDepth = 4;
    plan_.allocator_code.insert(graph.ranges.begin(), graph.ranges.end());
    for (const Node& node : graph.nodes) {
      if (node.kind != NodeKind::kHelper || !node.callee || depth == kMaxDepth ||
          !followed_.insert(*node.callee).second)
        continue;
      if (const auto helper = build_flow_graph(*index_, *node.callee, 0, is_probed_))
        note_allocator_code(*helper, depth + 1);
    }
  }

  void add_function(std::uint64_t address, const ChosenFunction& function) {
    lb_probe probe = function.probe;
    const Result<FlowGraph> graph = build_flow_graph(*index_, address, function.size, is_probed_);
    auto placed = place(address, probe, graph);
    if (!placed) {
      plan_.skipped.push_back(
          {"calls of " + function.name + " in " + binary_.path + " are not seen: " + placed.error().message(),
           "read the resident view"});
      plan_.has_hidden_allocator |= probe.view == LB_SLOT_HEAP;
      return;
    }
    Probes probes = placed.take();
    if (probes.escapes && is_runtime_call(probe) && !std::exchange(told_of_escapes_, true)) {
      plan_.skipped.push_back({"blocks and failures of " + binary_.path + " may be missed: " + function.name +
                                   " leaves by an indirect jump, which only a return probe can follow",
                               "livebytes doctor says why return probes are off"});
    }
    if (probes.method == Method::kReturnProbe) probe.flags |= LB_PROBE_RETURN_PROBED;
    for (auto& [place, point] : probes.points) {
      point.probe = probe;
      add_point(points_, place, point);
    }
    if (probe.operation == LB_OP_END) return;
    if (graph && probe.view == LB_SLOT_HEAP) note_allocator_code(*graph);
    plan_.functions.push_back({function.name, view_of(probe), probes.method, probes.stepped});
    if (const auto group = probe_group(probe)) plan_.views.insert(*group);
  }

  const Binary& binary_;
  const PlanOptions& options_;
  FunctionChoice choice_;
  const IsProbed is_probed_ = [this](const Destination& destination) { return is_probed(destination); };
  std::unique_ptr<CodeIndex> index_;
  std::map<std::uint64_t, Placement> helpers_;
  std::set<std::uint64_t> followed_;
  Points points_;
  ProbePlan plan_;
  bool told_of_escapes_ = false;
};

}  // namespace

ProbePlan plan_probes(const Binary& binary, const PlanOptions& options) {
  ProbePlan plan = Planner(binary, options).plan();
  plan_object_probes(binary, options, plan);
  return plan;
}

ViewSet fed_by_probes(ViewSet views) {
  std::erase_if(views, [](View view) { return slot_of(view) == nullptr; });
  return views;
}

}  // namespace livebytes
