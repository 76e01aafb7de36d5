#include "sources/bpf/follow/inspection.h"

#include <set>

#include "golang/version.h"
#include "process/live_process.h"
#include "process/selector.h"
#include "unwind/unwind_table.h"

namespace livebytes {
namespace {

Result<InspectedFile> inspect_file(const ProcessImage& process, const Mapping& mapping, const PlanOptions& options) {
  const Binary binary = LB_TRY(open_binary(LB_TRY(process.open_file(mapping)), mapping.path, process.root()));
  const auto table = build_unwind_table(binary.file);
  return InspectedFile{.path = mapping.path,
                       .plan = plan_probes(binary, options),
                       .has_unwind_table = table && !table->words.empty(),
                       .has_lines = has_dwarf(binary.debug_or_file()) || golang::holds_go(binary.file),
                       .stripped = !binary.debug_or_file().section(".symtab") && !golang::holds_go(binary.file)};
}

}  // namespace

Result<Inspection> inspect_process(int id, const PlanOptions& options) {
  const int pid = LB_TRY(readable_process(id, "trace"));
  const LiveProcess process(find_live_thread(pid).value_or(pid));
  Inspection inspection{.status = LB_TRY(read_status(pid))};
  std::set<std::string> seen;
  for (const Mapping& mapping : LB_TRY(process.mappings())) {
    if (!is_file_code(mapping) || !seen.insert(mapping.path).second) continue;
    auto file = inspect_file(process, mapping, options);
    if (file) {
      inspection.files.push_back(file.take());
    } else {
      inspection.problems.push_back(warning_from("cannot use " + mapping.path, file.error()));
    }
  }
  return inspection;
}

}  // namespace livebytes
