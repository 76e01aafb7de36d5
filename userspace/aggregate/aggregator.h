// Builds snapshots from the kernel's counters and the tracing thread's updates. Only one thread may use it.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "aggregate/findings.h"
#include "aggregate/frame_namer.h"
#include "aggregate/handles.h"
#include "aggregate/mappings.h"
#include "aggregate/updates.h"
#include "kernel/kernel.h"

namespace livebytes {

struct AggregatorOptions {
  Duration older{};                    // count only blocks at least this old
  std::optional<Duration> keep_ended;  // unset keeps ended processes for good
  bool measure_ages = true;
};

class Aggregator {
 public:
  Aggregator(Kernel& kernel, UpdateQueue& updates, AggregatorOptions options,
             const std::vector<ProbedFunction>& functions, Duration started)
      : kernel_(kernel),
        updates_(updates),
        options_(options),
        functions_(functions),
        started_(started),
        site_by_number_(kernel.sites.size()) {}

  // Call about once a second. Keeps what ended processes last held, and frees their share of the kernel's tables.
  void sweep();

  // Fills in the processes, stacks and losses.
  void fill(Snapshot& snapshot);

 private:
  struct Site {
    // More than one if threads raced to announce the stack.
    std::vector<std::uint32_t> numbers;
    bool complete = false;
    bool unlisted = false;                 // it held nothing at the last sweep, and the kernel was made to forget it
    std::vector<std::uint64_t> addresses;  // until they all have the names that they will get
    std::shared_ptr<const Frames> frames;
    std::string device;
    bool copy_on_write = false;
    // What it held when its process had taken `marked_steps`.
    std::uint64_t marked_bytes = 0;
    std::optional<double> bytes_per_step;
  };

  struct Table {
    ProcessId process{};
    std::optional<View> view;
    bool estimated = false;
    Duration older{};  // only blocks at least this old are counted
    std::optional<Duration> ended;
    std::unordered_map<std::uint64_t, Site> sites;  // by hash
    Mappings mappings;                              // for the mapped view, which has no blocks in the kernel
  };

  struct ProcessRecord {
    Process process;
    std::uint32_t slot = 0;
    std::optional<Duration> ended;
    bool replaced = false;
    FrameNamer namer;
    Handles handles;
    FindingLog findings;
    ViewSet inexact;
    std::uint64_t coarsest_sample_bytes = 0;
    std::optional<std::uint64_t> mapped_resident_bytes;
    std::uint64_t marked_steps = 0;
    std::vector<std::uint32_t> tables;
    std::optional<Window> window;
    Window unswept_window;
    std::vector<std::uint32_t> window_tables;  // of its last window, until they are swept
    std::vector<Stack> last_stacks;            // once it has ended and its tables are gone
  };

  // What a scan of the live blocks found for one site.
  struct Tally {
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
    Duration age{};
  };

  void apply_updates();
  void apply(ProcessChanged& update);
  void apply(ModuleMapped& update);
  void apply(TableOpened& update);
  void apply(SiteFound& update);
  void apply(const lb_mapping_event& update);
  void apply(PerfMapFound& update);
  void apply(ViewInexact& update);
  void apply(WindowClosed& update);
  void apply(CodeFound& update);
  void apply(EventOf<lb_handle_event>& update);
  void apply(EventOf<lb_finding_event>& update);
  void apply(ProcessEnded& update);

  [[nodiscard]] lb_site_counters counters_of(const Table& table, std::uint32_t site) const;
  [[nodiscard]] bool holds_blocks(const Table& table) const;
  std::vector<Tally> scan_blocks(BlockTable::Verdict for_ended);
  // `tallies` is empty if the blocks were not scanned.
  void add_stacks(ProcessRecord& record, const std::vector<std::uint32_t>& tables, const std::vector<Tally>& tallies,
                  std::vector<Stack>& stacks);
  [[nodiscard]] Stack count_site(const Table& table, const Site& site, const std::vector<Tally>& tallies) const;
  static void name_site(Site& site, FrameNamer& namer);
  void release_tables(const std::vector<std::uint32_t>& tables);
  void measure_mappings(ProcessRecord& record);
  void reclaim_idle_sites();
  void reclaim_idle_sites(std::uint64_t table_id, Table& table);
  void keep_first_halves_of_windows();
  void forget_ended();
  void retire(ProcessRecord& record, const std::vector<Tally>& tallies);

  Kernel& kernel_;
  UpdateQueue& updates_;
  AggregatorOptions options_;
  const std::vector<ProbedFunction>& functions_;
  Duration started_;
  std::vector<Site*> site_by_number_;
  std::map<ProcessId, ProcessRecord> processes_;
  std::unordered_map<std::uint64_t, Table> tables_;
  std::set<ProcessId> unswept_;
  std::vector<std::uint32_t> superseded_tables_;
  Duration next_sweep_{};
};

}  // namespace livebytes
