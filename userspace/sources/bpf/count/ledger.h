// Where the figures of one table's sites are kept.
#pragma once

#include <memory>

#include "sources/bpf/count/handles.h"
#include "sources/bpf/count/kernel_counters.h"
#include "sources/bpf/count/mappings.h"
#include "sources/bpf/plan/view_slots.h"

namespace livebytes {

// The address is 0 where a block has none.
using OwnBlockVisitor = std::function<void(const lb_block&, std::uint64_t address)>;

class Ledger {
 public:
  virtual ~Ledger() = default;

  [[nodiscard]] virtual lb_site_counters counters(SiteId site) const = 0;
  // Whether what it counts can be found by a pass over blocks, each with its age.
  [[nodiscard]] virtual bool has_blocks() const { return true; }
  // Whether the kernel's table may still have blocks of a site that has had these figures.
  [[nodiscard]] virtual bool may_have_blocks(const lb_site_counters& counters) const {
    return counters.allocated_count != counters.freed_count;
  }
  // Visits the live blocks that are not in the kernel's table. Some may be of the process's other tables.
  virtual void visit_own_blocks(const OwnBlockVisitor& /*visit*/) const {}
  // Null unless it counts mappings.
  virtual Mappings* mappings() { return nullptr; }
};

// `handles` are those of the table's process.
std::unique_ptr<Ledger> make_ledger(Counted counted, const KernelCounters& kernel,
                                    std::shared_ptr<const Handles> handles);

inline bool holds_nothing(const lb_site_counters& counters) { return counters.allocated_count == counters.freed_count; }

}  // namespace livebytes
