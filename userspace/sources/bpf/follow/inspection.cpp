#include "sources/bpf/follow/inspection.h"

#include <set>

#include "process/live_process.h"
#include "unwind/unwind_table.h"

namespace livebytes {
namespace {

Result<InspectedFile> inspect_file(const ProcessImage& process, const Mapping& mapping, const PlanOptions& options) {
  const Binary binary = LB_TRY(open_binary(LB_TRY(process.open_file(mapping)), mapping.path, process.root()));
  const auto table = build_unwind_table(binary.file);
  return InspectedFile{.path = mapping.path,
                       .plan = plan_probes(binary, options),
                       .has_unwind_table = table && !table->words.empty(),
                       .has_lines = binary.debug_or_file().section(".debug_info") != nullptr,
                       .stripped = !binary.debug_or_file().section(".symtab")};
}

}  // namespace

Result<int> traceable_process(int id) {
  const std::string name = "cannot trace pid " + std::to_string(id);
  const auto status = read_status(id);
  if (!status)
    return Error(name + ": no such process").with_hint("check the pid, and that it is in this pid namespace");
  if (status->pid == getpid()) return Error(name + ": it is livebytes itself");
  const auto tid = find_live_thread(status->pid);
  if (!tid) return Error(name + ": it has ended, or is a kernel thread");
  if (const auto maps = LiveProcess(*tid).mappings(); !maps) {
    return maps.error().with_hint("another user's process needs root (sudo) or CAP_SYS_PTRACE");
  }
  return status->pid;
}

Result<Inspection> inspect_process(int id, const PlanOptions& options) {
  const int pid = LB_TRY(traceable_process(id));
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
