// The little of the kernel's state that counting needs. Its calls are safe beside the follower's thread.
#pragma once

#include <functional>
#include <optional>

#include "abi/tables.h"
#include "base/error.h"
#include "model/owner.h"

namespace livebytes {

enum class SiteId : std::uint32_t {};
enum class TableId : std::uint32_t {};
enum class SlotId : std::uint32_t {};

// Only blocks that no probe will touch again may be removed.
enum class BlockFate : std::uint8_t { kKeep, kRemove };
using BlockVisitor = std::function<BlockFate(const lb_block_key&, const lb_block&)>;
using LastBlockVisitor = std::function<void(const lb_block_key&, const lb_last_block&)>;

struct Watched {
  lb_block_key key;
  lb_block block;
};

inline TableId table_of(const lb_block_key& key) { return static_cast<TableId>(key.table); }

class KernelCounters {
 public:
  virtual ~KernelCounters() = default;

  // Sites below the first are handed out by the probes. The rest, up to the second, are reserved for userspace.
  [[nodiscard]] virtual std::uint32_t stack_capacity() const = 0;
  [[nodiscard]] virtual std::uint32_t site_capacity() const = 0;

  // Never shows more freed than allocated.
  [[nodiscard]] virtual lb_site_counters counters(SiteId site) const = 0;
  virtual void add_totals(SiteId site, const lb_site_counters& totals) = 0;
  // From now on, the probes give this stack a new site.
  virtual void forget_stack(std::uint64_t hash) = 0;
  // For a site that nothing names any more.
  virtual void release(SiteId site, std::uint64_t hash) = 0;
  // From now on, the probes send this code object again with the next new stack that has it.
  virtual void forget_code(ProcessId process, std::uint64_t code) = 0;

  // Unset for a table whose peak is not kept.
  [[nodiscard]] virtual std::optional<lb_table_peak> peak_of(TableId table) const = 0;
  [[nodiscard]] virtual lb_amount held_at_peak(SiteId site, const lb_table_peak& peak) const = 0;
  virtual void forget_peak(TableId table) = 0;

  [[nodiscard]] virtual std::uint64_t block_count() const = 0;
  virtual Status scan_blocks(const BlockVisitor& visit) = 0;
  // Those that --check remembers, live or freed; none without it.
  virtual Status scan_last_blocks(const LastBlockVisitor& visit) = 0;
  // Those of the kernel view, which only the probes remove.
  virtual Status scan_kernel_blocks(
      const std::function<void(std::uint64_t address, const lb_kernel_block&)>& visit) = 0;
  [[nodiscard]] virtual bool has_sampled_kernel_blocks() const = 0;
  // What a process's own end freed at a site of a view that outlives it.
  [[nodiscard]] virtual lb_amount freed_at_exit(TableId table, SiteId site) const = 0;

  // The samples whose end no probe sees.
  virtual Result<std::vector<Watched>> watchlist() = 0;
  // Returns false if a probe has taken it off, or put another in its place.
  virtual bool stop_watching(const Watched& sample) = 0;

  [[nodiscard]] virtual std::uint64_t steps(SlotId slot) const = 0;
  // Where a fatal signal struck. The finding that names it is sent only once the core has been dumped.
  [[nodiscard]] virtual std::optional<SiteId> site_of_death(SlotId slot) const = 0;
};

}  // namespace livebytes
