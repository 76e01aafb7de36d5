#include "sources/bpf/count/ledger.h"

namespace livebytes {
namespace {

class BlockLedger : public Ledger {
 public:
  explicit BlockLedger(const KernelCounters& kernel) : kernel_(kernel) {}

  [[nodiscard]] lb_site_counters counters(SiteId site) const override { return kernel_.counters(site); }

 private:
  const KernelCounters& kernel_;
};

class PageLedger : public BlockLedger {
 public:
  using BlockLedger::BlockLedger;

  [[nodiscard]] bool has_blocks() const override { return false; }
};

class HandleLedger : public BlockLedger {
 public:
  HandleLedger(const KernelCounters& kernel, std::shared_ptr<const Handles> handles)
      : BlockLedger(kernel), handles_(std::move(handles)) {}

  [[nodiscard]] lb_site_counters counters(SiteId site) const override {
    const lb_site_counters plain = BlockLedger::counters(site);
    const lb_site_counters more = handles_->counters(static_cast<std::uint32_t>(site));
    return {plain.allocated_bytes + more.allocated_bytes, plain.allocated_count + more.allocated_count,
            plain.freed_bytes + more.freed_bytes, plain.freed_count + more.freed_count};
  }

  // The bound blocks that a reset freed stay in it.
  [[nodiscard]] bool may_have_blocks(const lb_site_counters& counters) const override {
    return counters.allocated_count != 0;
  }

  void visit_own_blocks(const OwnBlockVisitor& visit) const override {
    for (const Handles::Memory& memory : handles_->live()) visit(memory.block, memory.address);
  }

 private:
  std::shared_ptr<const Handles> handles_;
};

class MappingLedger : public Ledger {
 public:
  [[nodiscard]] lb_site_counters counters(SiteId site) const override {
    return mappings_.counters(static_cast<std::uint32_t>(site));
  }

  void visit_own_blocks(const OwnBlockVisitor& visit) const override {
    for (const auto& [start, range] : mappings_.ranges()) visit({range.end - start, range.born_ns, range.site}, start);
  }

  Mappings* mappings() override { return &mappings_; }

 private:
  Mappings mappings_;
};

}  // namespace

std::unique_ptr<Ledger> make_ledger(Counted counted, const KernelCounters& kernel,
                                    std::shared_ptr<const Handles> handles) {
  switch (counted) {
    case Counted::kPages:
    case Counted::kSampledMappings:
      return std::make_unique<PageLedger>(kernel);
    case Counted::kMappings:
      return std::make_unique<MappingLedger>();
    case Counted::kBlocksAndHandles:
      return std::make_unique<HandleLedger>(kernel, std::move(handles));
    case Counted::kBlocks:
    case Counted::kKernelBlocks:
      break;
  }
  return std::make_unique<BlockLedger>(kernel);
}

}  // namespace livebytes
