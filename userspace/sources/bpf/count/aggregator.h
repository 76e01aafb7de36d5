// Builds tables from the kernel's counters and the follower's updates. Only the session's thread may use it.
#pragma once

#include <map>

#include "sources/bpf/count/call_log.h"
#include "sources/bpf/count/process_record.h"
#include "sources/bpf/count/site_notes.h"
#include "sources/bpf/count/update_queue.h"
#include "sources/bpf/count/whole_kernel.h"

namespace livebytes {

class Aggregator {
 public:
  Aggregator(KernelCounters& kernel, UpdateQueue& updates, const TraceSettings& settings, Duration started)
      : updates_(updates),
        registry_(kernel),
        leftovers_(registry_, kernel),
        context_{kernel, registry_, leftovers_, settings, started} {}

  // Call about once a second. Keeps what closed tables last held, and frees their share of the kernel's memory.
  void maintain(Duration now);

  // Also sweeps a window that has just closed, so that it can be shown.
  void collect(SnapshotBuilder& builder, Duration now);
  // Unset if the process has none that is open.
  [[nodiscard]] std::optional<TableId> heap_table_of(ProcessId id) const;
  [[nodiscard]] bool has_events_until(Duration time) {
    apply_updates();
    return events_complete_until_ >= time;
  }
  // These four are as in TracedBlocks.
  [[nodiscard]] bool needs_live_objects(ProcessId id) const;
  BirthLister live_objects_of(ProcessId id);
  BirthLister live_births_of(ProcessId id);
  std::vector<WindowBirths> take_births(ProcessId id);
  // The next `collect` is the last, so nothing can wait for a later event.
  void note_stopped() { stopped_ = true; }

 private:
  void apply_updates();
  ProcessRecord& record_of(ProcessId id) { return records_.try_emplace(id, context_, id).first->second; }
  void apply(auto& update) { record_of(update.process).apply(update); }
  void apply(ProcessChanged& update) { record_of(update.process->id).apply(update); }
  void apply(SiteFound& update);
  void apply(WholeKernelOpened& update) { whole_kernel_.emplace(update, context_); }
  void apply(lb_call_event& update);
  void apply(lb_mapping_event& update);
  void apply(lb_fingerprint_event& update);
  void apply(ProcessDiscarded& update);
  void apply(ReachFound& update);
  void apply(ObjectsFound& update);
  void apply(TraceTrouble& update);

  [[nodiscard]] bool has_unswept_window() const;
  void sweep(Duration now);
  Result<Tallies> remove_closed_blocks(Duration now);
  void reclaim(Duration now);
  void check_watchlist(SnapshotBuilder& builder, Duration now);
  Tallies tally_for_snapshot(SnapshotBuilder& builder, Duration now);

  UpdateQueue& updates_;
  SiteRegistry registry_;
  Leftovers leftovers_;
  const CountContext context_;
  SiteNotes notes_;
  CallLog calls_;
  std::optional<WholeKernel> whole_kernel_;
  std::map<ProcessId, ProcessRecord> records_;
  Duration events_complete_until_{};
  Duration next_sweep_{};
  Duration next_watchlist_check_{};
  std::uint64_t dropped_events_ = 0;
  std::uint64_t lost_in_swap_ = 0;
  bool stopped_ = false;
  bool has_new_reach_ = false;
  std::vector<Warning> troubles_;
  std::map<std::string, std::pair<Warning, std::uint64_t>> lost_processes_;  // by message
};

}  // namespace livebytes
