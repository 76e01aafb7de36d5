// Stands in for the probes and their maps, so that counting can be tested without root.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <set>

#include "sources/bpf/count/update_queue.h"

namespace livebytes::test {

class FakeKernel : public KernelCounters {
 public:
  static constexpr std::uint32_t kStacks = 64;
  static constexpr std::uint32_t kReserved = 64;

  explicit FakeKernel(UpdateQueue& updates) : updates_(updates) {
    for (std::uint32_t site = 0; site < kStacks; ++site) free_sites.push_back(SiteId{site});
  }

  TableId open_table(ProcessId process, const ViewSlot* slot) {
    const TableId table{++last_table_};
    updates_.post(TableOpened{process, slot, table, SiteId{kStacks + last_table_}});
    return table;
  }

  // For the stack whose one frame is `word`.
  SiteId site_for(TableId table, std::uint64_t word) {
    const std::uint64_t hash = mix(word, static_cast<std::uint32_t>(table));
    if (!site_by_hash_.contains(hash)) {
      site_by_hash_[hash] = free_sites.at(0);
      free_sites.pop_front();
      updates_.post(SiteFound{table, site_by_hash_[hash], hash, true, {word}});
    }
    return site_by_hash_[hash];
  }

  void allocate(TableId table, SiteId site, std::uint64_t address, std::uint64_t size, Duration born = {}) {
    blocks[{table, address}] = {size, static_cast<std::uint64_t>(born.count()), static_cast<std::uint32_t>(site)};
    add_totals(site, {size, LB_COUNT_ONE});
  }

  void free(TableId table, std::uint64_t address) {
    const lb_block block = blocks.extract({table, address}).mapped();
    add_totals(SiteId{block.site}, {0, 0, block.size, LB_COUNT_ONE});
  }

  [[nodiscard]] std::uint32_t stack_capacity() const override { return kStacks; }
  [[nodiscard]] std::uint32_t site_capacity() const override { return kStacks + kReserved; }
  [[nodiscard]] lb_site_counters counters(SiteId site) const override { return counters_[site]; }

  void add_totals(SiteId site, const lb_site_counters& more) override {
    lb_site_counters& sum = counters_[site];
    sum = {sum.allocated_bytes + more.allocated_bytes, sum.allocated_count + more.allocated_count,
           sum.freed_bytes + more.freed_bytes, sum.freed_count + more.freed_count};
  }

  [[nodiscard]] std::optional<lb_table_peak> peak_of(TableId /*table*/) const override { return std::nullopt; }
  [[nodiscard]] lb_amount held_at_peak(SiteId /*site*/, const lb_table_peak& /*peak*/) const override { return {}; }
  void forget_peak(TableId /*table*/) override {}
  void forget_stack(std::uint64_t hash) override { site_by_hash_.erase(hash); }

  void release(SiteId site, std::uint64_t hash) override {
    for (const auto& [key, block] : blocks) EXPECT_NE(SiteId{block.site}, site) << "a live block still names it";
    counters_.erase(site);
    forget_stack(hash);
    if (site < SiteId{kStacks}) free_sites.push_back(site);
  }

  void forget_code(ProcessId /*process*/, std::uint64_t code) override { forgotten_code.insert(code); }

  [[nodiscard]] std::uint64_t block_count() const override { return blocks.size(); }

  Status scan_blocks(const BlockVisitor& visit) override {
    if (scans_fail) return Error("cannot read the table");
    std::erase_if(blocks,
                  [&](const auto& entry) { return visit(key_of(entry.first), entry.second) == BlockFate::kRemove; });
    return {};
  }

  Status scan_last_blocks(const LastBlockVisitor& visit) override {
    for (const auto& [place, block] : last_blocks) visit(key_of(place), block);
    return {};
  }

  Status scan_kernel_blocks(const std::function<void(std::uint64_t, const lb_kernel_block&)>& /*visit*/) override {
    return {};
  }
  [[nodiscard]] bool has_sampled_kernel_blocks() const override { return false; }
  [[nodiscard]] lb_amount freed_at_exit(TableId /*table*/, SiteId site) const override { return gone_at_exit[site]; }
  Result<std::vector<Watched>> watchlist() override { return watched; }
  bool stop_watching(const Watched& sample) override {
    return std::erase_if(watched, [&](const Watched& other) { return other.key.table == sample.key.table; }) != 0;
  }

  std::vector<Watched> watched;  // one for a table at most
  mutable std::map<SiteId, lb_amount> gone_at_exit;

  [[nodiscard]] std::uint64_t steps(SlotId /*slot*/) const override { return steps_taken; }
  [[nodiscard]] std::optional<SiteId> site_of_death(SlotId /*slot*/) const override { return dying_at; }

  using Place = std::pair<TableId, std::uint64_t>;
  std::map<Place, lb_block> blocks;
  std::map<Place, lb_last_block> last_blocks;
  std::deque<SiteId> free_sites;
  std::set<std::uint64_t> forgotten_code;
  std::uint64_t steps_taken = 0;
  std::optional<SiteId> dying_at;
  bool scans_fail = false;

 private:
  static lb_block_key key_of(const Place& place) { return {place.second, static_cast<std::uint32_t>(place.first)}; }

  UpdateQueue& updates_;
  std::uint32_t last_table_ = 0;
  std::map<std::uint64_t, SiteId> site_by_hash_;
  mutable std::map<SiteId, lb_site_counters> counters_;
};

}  // namespace livebytes::test
