// All that is counted of one process, from when it is first seen until it is forgotten.
#pragma once

#include "session/snapshot_builder.h"
#include "sources/bpf/count/bound_blocks.h"
#include "sources/bpf/count/finding_log.h"
#include "sources/bpf/count/frame_namer.h"
#include "sources/bpf/count/leftovers.h"
#include "sources/bpf/count/rows.h"
#include "sources/bpf/count/watchlist.h"
#include "sources/bpf/count/window_keeper.h"
#include "sources/bpf/plan/settings.h"

namespace livebytes {

// What all records share.
struct CountContext {
  KernelCounters& kernel;
  SiteRegistry& registry;
  Leftovers& leftovers;
  const TraceSettings& settings;
  Duration started;
};

class ProcessRecord {
 public:
  ProcessRecord(const CountContext& context, ProcessId id) : context_(context), process_{.id = id} {}

  void apply(ProcessChanged& update);
  void apply(ProcessEnded& update) { end(update.when, true); }
  void apply(ProcessDiscarded& update) { end(update.when, false); }
  void apply(ModuleMapped& update);
  void apply(TableOpened& update);
  void apply(ViewInexact& update);
  void apply(WindowClosed& update);
  void apply(CodeFound& update);
  void apply(ReachFound& update);
  void apply(ObjectsFound& update) { live_objects_ = std::move(update.objects); }
  void apply(PerfMapFound& update) { namer_.set_perf_map(std::move(update.file)); }
  void apply(EventOf<lb_handle_event>& update);
  void apply(EventOf<lb_finding_event>& update);

  // For the program that this process has just run exec from.
  void inherit_findings(ProcessRecord& former);

  [[nodiscard]] bool awaits_sweep() const {
    return windows_.awaits_sweep() || !closed_heaps_.empty() || std::holds_alternative<Ending>(life_);
  }
  // Whether some of what it made is still there, and will be its cgroup's after the sweep.
  [[nodiscard]] bool leaves_something() const;
  [[nodiscard]] const WindowKeeper& windows() const { return windows_; }
  // Takes the last rows of its closed tables, which can then be released.
  void sweep(const Tallies& tallies);

  [[nodiscard]] std::optional<TableId> heap_table() const { return table_for(View::kHeap); }
  // Unset unless the python view is on, and has only births.
  [[nodiscard]] std::optional<TableId> object_table() const;
  BirthLister live_births();
  BirthLister live_objects();
  std::vector<WindowBirths> take_births() { return std::exchange(births_, {}); }
  // Once its heap table has turned out to be no window.
  void forget_fingerprints(Duration now);
  [[nodiscard]] std::optional<SiteId> site_of_death() const;
  void reclaim_code(const ReclaimClock& clock);

  [[nodiscard]] const Process& process() const { return process_; }
  // For a site of one of its tables.
  const Frames& frames_at(Site& site) { return frames_of(site, namer_); }
  // Takes off the samples that /proc no longer shows, for the snapshot of that time. Returns how many pages may have
  // been lost track of.
  std::uint64_t check_watchlist(const WatchedByTable& watched, Duration elapsed);

  void confirm_failures(Duration now) { findings_.confirm_failures(slot_ ? now : Duration::max()); }
  void report(SnapshotBuilder& builder, const Tallies& tallies);
  // Never before a snapshot has shown how it ended.
  [[nodiscard]] bool can_be_forgotten(Duration now) const;

 private:
  struct Running {};
  // Its tables are closed, and await a sweep.
  struct Ending {
    Duration when;
    bool keeps_rows;
  };
  struct Ended {
    Duration when;
    std::vector<Table> last_tables;
  };
  struct Discarded {};

  [[nodiscard]] std::optional<TableId> table_for(View view) const;
  [[nodiscard]] bool has_only_births(const ProbedTable& table) const {
    return sees_only_births_ && table.slot && table.slot->view == View::kPython;
  }
  void end(Duration when, bool keeps_rows);
  std::vector<Stack> rows_of(ProbedTable& table, const Tallies& tallies);
  // Also gives each row what it held then.
  void add_peak(TableId id, std::vector<Stack>& rows);
  std::vector<Table> take_tables(const Tallies& tallies);
  [[nodiscard]] bool outlives_process(TableId id) const;
  void measure_running();

  const CountContext& context_;
  Process process_;
  std::optional<SlotId> slot_;  // while it runs
  std::variant<Running, Ending, Ended, Discarded> life_;
  bool end_was_shown_ = false;
  bool has_reach_ = false;
  std::vector<Peak> peaks_;      // as its tables were last taken
  std::vector<TableId> tables_;  // but for those of closed windows
  FrameNamer namer_;
  std::vector<Warning> last_name_warnings_;  // once the namer has gone
  std::shared_ptr<Handles> handles_ = std::make_shared<Handles>();
  BoundBlocks bound_{handles_};
  FindingLog findings_;
  WindowKeeper windows_;
  Duration watchlist_checked_at_{};  // the time of that snapshot
  MappingWatch mapping_watch_;
  SwapWatch swap_watch_;
  std::vector<TableId> closed_heaps_;  // and object tables, of windows whose births the next sweep gives
  std::vector<WindowBirths> births_;
  ViewSet inexact_;
  bool sees_only_births_ = false;
  std::shared_ptr<const LiveObjects> live_objects_;
  std::uint64_t coarsest_sample_bytes_ = 0;
};

}  // namespace livebytes
