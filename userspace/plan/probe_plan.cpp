#include "plan/probe_plan.h"

#include <map>
#include <unordered_map>

#include "elf/symbol_table.h"
#include "plan/placement.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxFunctionBytes = 64 << 10;

struct Found {
  std::uint16_t row;
  std::uint64_t size;
};

std::uint8_t arguments_of(const lb_probe& probe) {
  return 1U << probe.size_argument | 1U << probe.count_argument | 1U << probe.pointer_argument;
}

}  // namespace

ProbePlan plan_probes(const Binary& binary, const PlanOptions& options) {
  std::unordered_map<std::string_view, std::uint16_t> rows;
  for (const ProbedFunction& function : options.functions) rows.emplace(function.symbol, rows.size());

  // By address, as aliases abound. The earliest row wins.
  std::map<std::uint64_t, Found> found;
  const Status read = for_each_symbol(binary.file, [&](const Symbol& symbol) {
    const auto row = rows.find(symbol.name);
    if (!symbol.function || row == rows.end()) return;
    Found& function = found.try_emplace(symbol.address, Found{row->second, symbol.size}).first->second;
    function.row = std::min(function.row, row->second);
  });

  ProbePlan plan;
  if (!read) plan.skipped.push_back({"cannot read the symbols of " + binary.path + ": " + read.error().message(), ""});
  for (const auto& [address, function] : found) {
    lb_probe probe = options.functions[function.row].probe;
    probe.function = function.row;
    const auto code = binary.file.read_memory(address, std::min(function.size, kMaxFunctionBytes));
    const Placement placement = place_entry_probe(code, address, binary.file.cpu(), arguments_of(probe));
    if (!placement.emulated) probe.flags |= LB_PROBE_STEPPED;
    if (const auto offset = binary.file.offset_of(placement.address)) {
      plan.probes.push_back({placement.address, *offset, probe, probe.operation != LB_OP_FREE});
    }
  }
  plan.sees_heap = !plan.probes.empty();
  return plan;
}

Warning no_allocator_warning() {
  return {"no allocator was found to probe, so its heap is not seen", "install its debug symbols"};
}

}  // namespace livebytes
