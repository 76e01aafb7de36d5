#include "census/allocators.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "elf/symbol_table.h"
#include "golang/version.h"
#include "heaps/jemalloc.h"
#include "heaps/pymalloc.h"

namespace livebytes {
namespace {

// Passes on the blocks that lie outside what the finders have read.
class UnfoundBlocks : public BlockSink {
 public:
  UnfoundBlocks(BlockSink& sink, const RangeSet& territory) : sink_(sink), territory_(territory) {}

  void add(std::uint64_t address, std::uint64_t size) override {
    if (!territory_.contains(address)) sink_.add(address, round_up(size, kWordBytes));
  }
  bool remove(std::uint64_t /*address*/, std::uint64_t /*size*/) override { return false; }

 private:
  BlockSink& sink_;
  const RangeSet& territory_;
};

AllocatorAccount account_of(Memory& memory, const Heaps& heaps) {
  AllocatorAccount account{.name =
                               std::string(std::ranges::max_element(heaps.found, {}, &Heap::in_use_bytes)->allocator)};
  for (const Heap& heap : heaps.found) {
    account.in_use_bytes += heap.in_use_bytes;
    account.cached_bytes += heap.cached_bytes;
    account.free_bytes += heap.free_bytes;
    account.fragmented_bytes += heap.free_bytes - std::min(heap.free_bytes, heap.free_page_bytes);
  }
  for (const AddressRange& range : heaps.territory.ranges()) account.resident_bytes += memory.bytes_in_memory(range);
  return account;
}

void add_pools(Heap pools, Heaps& heaps) {
  heaps.territory.add(pools.territory);
  heaps.pools = std::move(pools.territory);
  heaps.pool_bytes = pools.in_use_bytes;
  if (!heaps.account) return;
  heaps.account->pool_bytes = pools.in_use_bytes;
  heaps.account->pool_free_bytes = pools.free_bytes;
}

// A small program that has not called malloc has simply no heap yet.
bool has_much_anonymous_memory(Memory& memory) {
  constexpr std::uint64_t kMuch = 64 << 20;
  std::uint64_t bytes = 0;
  for (const AddressRange& range : memory.anonymous().ranges()) bytes += memory.bytes_in_memory(range);
  return bytes > kMuch;
}

}  // namespace

Allocators::Signs Allocators::read_signs() {
  Signs signs;
  for (const LoadedModule& module : modules_.all()) {
    const std::string_view name = base_name(module.first.path);
    signs.has_glibc |= name == "libc.so.6" || name.starts_with("libc-2.");
    // Reading every library's symbols would take longer than most heaps.
    const bool may_have_one = module.is_program || contains_any(name, {"alloc", "san.", "musl"});
    if (!may_have_one || !module.binary) continue;
    signs.is_go |= golang::holds_go(module.binary->file);
    bool has_malloc = false;
    bool has_mimalloc = false;
    bool has_jemalloc = false;
    bool is_python = false;
    (void)for_each_symbol(module.binary->file, [&](const Symbol& symbol) {
      has_malloc |= symbol.function && (symbol.name == "malloc" || symbol.name == "tc_malloc");
      has_mimalloc |= symbol.function && symbol.name == "mi_malloc";
      is_python |= symbol.name == "_PyRuntime";
      has_jemalloc |= symbol.function && symbol.name.ends_with("mallctl");
    });
    signs.has_jemalloc |= has_jemalloc;
    // CPython's own copy takes no block of malloc's.
    has_malloc |= has_mimalloc && !is_python;
    if (has_malloc && !has_jemalloc) std::tie(signs.other, signs.other_range) = std::pair(name, module.range);
  }
  return signs;
}

void Allocators::add_unread(const std::string& what, BlockSink& sink, Heaps& heaps) const {
  UnfoundBlocks unfound(sink, heaps.territory);
  if (lister_ && lister_(unfound)) {
    heaps.warnings.push_back({what + ", so its objects are only the blocks that the trace has seen made",
                              "launch it with livebytes trace to have them all"});
    return;
  }
  heaps.has_every_block = false;
  heaps.warnings.push_back(
      {what + ", so its blocks are missing from the objects view",
       "glibc 2.28 to 2.43 and jemalloc 5 are read; for another, an exact trace lists the blocks"});
}

Heaps Allocators::find(Memory& memory, BlockSink& sink, bool stands_still, bool has_python) {
  if (!signs_) signs_ = read_signs();
  Heaps heaps;
  const auto add = [&](std::optional<Heap> heap) {
    if (!heap) return false;
    heaps.territory.add(heap->territory);
    heaps.warnings.insert(heaps.warnings.end(), heap->warnings.begin(), heap->warnings.end());
    // In a running process a few places are always torn.
    if (heap->skipped_bytes > (stands_still ? 0 : heap->in_use_bytes / 100 + (1 << 20))) {
      heaps.warnings.push_back({fmt::format("no blocks could be made out in {} of {}'s heap",
                                            format_bytes(heap->skipped_bytes), heap->allocator),
                                stands_still ? "" : "if it only changed as it was read, --pause will show that"});
    }
    heaps.found.push_back(std::move(*heap));
    return true;
  };
  const bool found_jemalloc = add(find_jemalloc(memory, sink, signs_->has_jemalloc));
  add(glibc_.find(memory, sink, heaps.territory, stands_still));
  if (!heaps.found.empty()) heaps.account = account_of(memory, heaps);
  if (has_python) add_pools(find_pymalloc(memory, sink, heaps.territory), heaps);

  const bool other_is_glibc = !heaps.found.empty() && signs_->other_range.contains(heaps.found.back().state_address);
  if (!signs_->other.empty() && !found_jemalloc && !other_is_glibc) {
    add_unread("the allocator in " + signs_->other + " is not read", sink, heaps);
  } else if (signs_->has_jemalloc && !found_jemalloc) {
    add_unread("its jemalloc is unused, or of a version that is not read", sink, heaps);
  } else if (heaps.found.empty() && !signs_->is_go && (!signs_->has_glibc || has_much_anonymous_memory(memory))) {
    add_unread(signs_->has_glibc ? "it has not called glibc's malloc, and any other allocator of its is not read"
                                 : "it has no allocator that is read",
               sink, heaps);
  }
  return heaps;
}

}  // namespace livebytes
