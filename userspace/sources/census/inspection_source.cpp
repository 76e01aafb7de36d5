#include "sources/census/inspection_source.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/log.h"
#include "base/units.h"
#include "census/background_census.h"
#include "census/core_census.h"
#include "process/process_meter.h"
#include "process/procfs.h"
#include "sources/census/census_tables.h"

namespace livebytes {
namespace {

Result<Census> wait_for_census(const Process& process, int interrupt_fd,
                               std::function<Result<Census>(CensusProgress&)> take) {
  BackgroundCensus census(std::move(take));
  if (!census.wait(title_of(process), process.anonymous_bytes, interrupt_fd)) return Error("it was interrupted");
  return census.take();
}

}  // namespace

Status InspectionSource::add_running(int pid, const LiveCensusOptions& options, int interrupt_fd) {
  const int tid = find_live_thread(pid).value_or(pid);
  Process process{.pid = pid};
  CgroupCache cgroups;
  ProcessMeter meter(cgroups);
  meter.measure(tid, process);
  meter.identify(tid, process);
  Census census = LB_TRY(wait_for_census(process, interrupt_fd, [&](CensusProgress& progress) {
    if (!options.pauses) yield_to_targets();
    Result<Census> taken = take_live_census(pid, options, progress);
    if (AllocatorAccount* account = taken && taken->allocator ? &*taken->allocator : nullptr) {
      const std::uint64_t free = account->all_free_bytes();
      account->stayed_free =
          keeps_much_free(free, account->all_resident_bytes() - free) && stays_free(pid, free, progress);
    }
    return taken;
  }));
  if (options.pauses) log_line("paused " + title_of(process) + " for " + format_duration(census.took));
  if (is_verbose())
    log_line(fmt::format("{}: {} passes in {}", title_of(process), census.passes, format_duration(census.took)));
  meter.measure(tid, process);
  add(std::move(process), std::move(census));
  return {};
}

Status InspectionSource::add_core(const std::string& path, const std::string& root, const CensusOptions& options,
                                  int interrupt_fd) {
  const std::unique_ptr<CoreFile> core = LB_TRY(CoreFile::open(LB_TRY(open_regular_file(path)), root));
  const CoreNotes& notes = core->notes();
  Process process{.pid = notes.pid, .comm = notes.comm.empty() ? "[unknown]" : notes.comm};
  process.rss_bytes = process.anonymous_bytes = core->anonymous_bytes();
  process.exit = Exit{.signal = notes.signal};
  Census census = LB_TRY(wait_for_census(
      process, interrupt_fd, [&](CensusProgress& progress) { return take_census_of_core(*core, options, progress); }));
  views_.insert(View::kThreads);
  add(std::move(process), std::move(census));
  return {};
}

void InspectionSource::add(Process process, Census census) {
  process.id = ProcessId{static_cast<std::uint32_t>(inspected_.size() + 1)};
  process.anonymous_bytes_at_start = 0;
  // What is not malloc's is the program's own mappings, its globals and its stacks.
  if (census.allocator && !census.lacks_an_allocator)
    process.mapped_resident_bytes =
        process.anonymous_bytes - std::min(process.anonymous_bytes, census.allocator->resident_bytes);
  inspected_.emplace_back(std::move(process), std::move(census));
}

void InspectionSource::collect(SnapshotBuilder& builder) {
  for (const Warning& warning : warnings_) builder.warn(warning);
  for (const auto& [process, census] : inspected_) {
    builder.add(process);
    add_census(census, process.id, builder);
  }
}

}  // namespace livebytes
