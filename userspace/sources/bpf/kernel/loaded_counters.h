// The aggregator's way into the loaded kernel state. The follower uses the rest of `Kernel` meanwhile.
#pragma once

#include "sources/bpf/count/kernel_counters.h"
#include "sources/bpf/kernel/kernel.h"
#include "sources/bpf/kernel/maps.h"

namespace livebytes {

class LoadedCounters : public KernelCounters {
 public:
  explicit LoadedCounters(Kernel& kernel) : kernel_(kernel) {}

  [[nodiscard]] std::uint32_t stack_capacity() const override { return kernel_.sites.capacity(); }
  [[nodiscard]] std::uint32_t site_capacity() const override { return kernel_.sites.size(); }

  [[nodiscard]] lb_site_counters counters(SiteId site) const override { return kernel_.sites.read(index_of(site)); }
  void add_totals(SiteId site, const lb_site_counters& totals) override {
    kernel_.sites.add_totals(index_of(site), totals);
  }
  void forget_stack(std::uint64_t hash) override { kernel_.sites.forget_stack(hash); }
  void release(SiteId site, std::uint64_t hash) override { kernel_.sites.release(index_of(site), hash); }
  void forget_code(ProcessId process, std::uint64_t code) override {
    delete_key(kernel_.programs->map("known_code"), lb_known_code_key(code, static_cast<std::uint32_t>(process)));
  }

  [[nodiscard]] std::optional<lb_table_peak> peak_of(TableId table) const override {
    return kernel_.sites.peak_of(static_cast<std::uint32_t>(table));
  }
  [[nodiscard]] lb_amount held_at_peak(SiteId site, const lb_table_peak& peak) const override {
    return kernel_.sites.held_at_peak(index_of(site), peak);
  }
  void forget_peak(TableId table) override { kernel_.sites.forget_peak(static_cast<std::uint32_t>(table)); }

  [[nodiscard]] std::uint64_t block_count() const override { return kernel_.blocks.count(); }
  Status scan_blocks(const BlockVisitor& visit) override { return kernel_.blocks.scan(visit); }
  Status scan_last_blocks(const LastBlockVisitor& visit) override;
  Status scan_kernel_blocks(const std::function<void(std::uint64_t, const lb_kernel_block&)>& visit) override;
  [[nodiscard]] bool has_sampled_kernel_blocks() const override {
    return load_shared(kernel_.programs->shared().has_sampled_kernel) != 0;
  }
  [[nodiscard]] lb_amount freed_at_exit(TableId table, SiteId site) const override;
  Result<std::vector<Watched>> watchlist() override;
  bool stop_watching(const Watched& sample) override;

  [[nodiscard]] std::uint64_t steps(SlotId slot) const override { return load_shared(state_of(slot).steps); }
  [[nodiscard]] std::optional<SiteId> site_of_death(SlotId slot) const override {
    const lb_moment& at = state_of(slot).death.at;
    return load_shared(at.time_ns) == 0 ? std::nullopt : std::optional(SiteId{load_shared(at.site)});
  }

 private:
  static std::uint32_t index_of(SiteId site) { return static_cast<std::uint32_t>(site); }
  [[nodiscard]] const lb_process& state_of(SlotId slot) const {
    return kernel_.slots[static_cast<std::uint32_t>(slot)];
  }

  Kernel& kernel_;
};

}  // namespace livebytes
