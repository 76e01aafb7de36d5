// Every table that the probes feed, and the sites of each.
#pragma once

#include <unordered_map>

#include "inference/births.h"
#include "model/labels.h"
#include "sources/bpf/count/ledger.h"
#include "sources/bpf/count/updates.h"

namespace livebytes {

struct Site;

// What a note adds to a site.
struct SiteDetail {
  Frames kernel_frames;
  Labels labels;
  Site* stack = nullptr;  // for the pages of a file: the site, in another table of the process, that has their stack
};

struct Site {
  TableId table{};
  bool complete = false;
  bool inside_allocator = false;  // so what it holds is counted elsewhere
  bool lends_its_stack = false;   // so it is kept for as long as its table
  std::uint64_t hash = 0;
  std::vector<SiteId> ids;  // more than one if threads raced to announce the stack

  std::vector<std::uint64_t> words;      // as the probes sent them, while they may yet get other names
  std::shared_ptr<const Frames> frames;  // null until it is named
  Labels labels;
  std::unique_ptr<SiteDetail> detail;
  MakerRef maker;                   // null until the inference needs it
  std::uint32_t names_version = 0;  // that it was named with
  // Other code may have taken its JIT frames' addresses. That is its code only if it goes on allocating.
  bool may_be_renamed = false;
  std::uint32_t allocations_seen = 0;  // the low bits

  std::optional<Duration> forgotten_at;  // when it was found unused, and the probes were told to forget its stack

  std::uint64_t bytes_at_last_step = 0;
  std::optional<double> bytes_per_step;
  ReachSums reach;  // from the last pass over the blocks; its count is in units of LB_COUNT_ONE
};

struct ProbedTable {
  ProcessId process{};
  const ViewSlot* slot = nullptr;  // null for the table that only names the stacks of findings
  std::unique_ptr<Ledger> ledger;
  SiteId stackless_site{};
  bool sampled = false;
  bool is_left_behind = false;        // its process has ended, and it gets no new blocks
  Duration least_age{};               // of the blocks that are counted
  std::optional<Duration> closed_at;  // from then on the probes add nothing to it
  std::uint64_t steps_at_last_rows = 0;
  std::shared_ptr<const BlockReach> reach;        // for a heap table, from the last census
  std::unordered_map<std::uint64_t, Site> sites;  // by hash

  // For a heap table that is a window's, or may turn out to be, while the inferred view is on.
  std::optional<WindowFigures> window;                                   // once it has closed
  std::unordered_map<std::uint64_t, lb_fingerprint_event> fingerprints;  // by address
  std::vector<std::pair<std::uint64_t, lb_block>> survivors;             // a sample, from its sweep
  std::uint64_t survivor_count = 0;
};

class SiteRegistry {
 public:
  explicit SiteRegistry(KernelCounters& kernel) : kernel_(kernel), by_id_(kernel.site_capacity()) {}

  void open(TableId id, ProbedTable table);
  // Null if its table has gone.
  Site* add(SiteFound found);

  // These are null if there is none.
  [[nodiscard]] Site* find(SiteId id) const;
  [[nodiscard]] ProbedTable* find(TableId id);

  // False for a table that is not found because the news of it is still on its way.
  [[nodiscard]] bool has_gone(TableId id) const { return id <= newest_ && !tables_.contains(id); }

  [[nodiscard]] ProbedTable& table(TableId id) { return tables_.at(id); }
  [[nodiscard]] std::unordered_map<TableId, ProbedTable>& tables() { return tables_; }

  // Gives its ids back to the kernel. The caller then erases it from its table.
  void release(const Site& site);
  // Releases and erases every table that is closed, once its blocks have been removed.
  void release_closed_tables();

 private:
  KernelCounters& kernel_;
  std::unordered_map<TableId, ProbedTable> tables_;
  TableId newest_{};
  std::vector<Site*> by_id_;
};

}  // namespace livebytes
