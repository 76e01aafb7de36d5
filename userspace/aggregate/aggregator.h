// Builds snapshots from the kernel's counters and the tracing thread's updates. Only one thread may use it.
#pragma once

#include <map>
#include <unordered_map>

#include "aggregate/frame_namer.h"
#include "aggregate/mappings.h"
#include "aggregate/updates.h"
#include "kernel/kernel.h"

namespace livebytes {

struct AggregatorOptions {
  Duration older{};  // count only blocks at least this old
};

class Aggregator {
 public:
  Aggregator(Kernel& kernel, UpdateQueue& updates, AggregatorOptions options)
      : kernel_(kernel), updates_(updates), options_(options) {}

  // Call about once a second. Keeps what ended processes last held, and frees their share of the kernel's tables.
  void sweep();

  // Fills in the processes, stacks and losses.
  void fill(Snapshot& snapshot);

 private:
  struct Site {
    // More than one if threads raced to announce the stack.
    std::vector<std::uint32_t> numbers;
    bool complete = false;
    std::vector<std::uint64_t> addresses;  // until they all have the names that they will get
    std::shared_ptr<const Frames> frames;
  };

  struct Table {
    ProcessId process{};
    View view = View::kHeap;
    bool estimated = false;
    std::optional<Duration> ended;
    std::unordered_map<std::uint64_t, Site> sites;  // by hash
    Mappings mappings;                              // for the mapped view, which has no blocks in the kernel
  };

  struct ProcessRecord {
    Process process;
    bool ended = false;
    bool replaced = false;
    FrameNamer namer;
    std::vector<std::uint32_t> tables;
    std::vector<Stack> last_stacks;  // once it has ended and its tables are gone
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
  void apply(ProcessEnded& update);

  [[nodiscard]] lb_site_counters counters_of(const Table& table, std::uint32_t site) const;
  [[nodiscard]] bool holds_blocks(const Table& table) const;
  std::vector<Tally> scan_blocks(BlockTable::Verdict for_ended);
  // `tallies` is empty if the blocks were not scanned.
  void add_stacks(ProcessRecord& record, const std::vector<Tally>& tallies, std::vector<Stack>& stacks);
  [[nodiscard]] Stack count_site(const Table& table, const Site& site, const std::vector<Tally>& tallies) const;
  void retire(ProcessRecord& record, const std::vector<Tally>& tallies);

  Kernel& kernel_;
  UpdateQueue& updates_;
  AggregatorOptions options_;
  std::map<ProcessId, ProcessRecord> processes_;
  std::unordered_map<std::uint64_t, Table> tables_;
  std::vector<ProcessId> unswept_;
  Duration next_sweep_{};
};

}  // namespace livebytes
