#include "exporters/terminal/accounts.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

// `parts` is the account's table, and `label` the field of its rows that follows each size.
void add_account(Page& page, std::string_view lead, const auto& account, const auto& parts, auto label) {
  std::string text;
  for (const auto& part : parts) {
    const std::uint64_t bytes = account[part.value];
    if (bytes != 0) text += fmt::format("{}{} {}", text.empty() ? lead : " + ", format_bytes(bytes), part.*label);
  }
  if (!text.empty()) page.add_sentence({{text, kDim}});
}

std::string describe_managed_heap(const ManagedHeap& heap) {
  const RuntimeInfo& runtime = info_of(heap.runtime);
  const ManagedLevels& levels = heap.levels;
  std::string text =
      fmt::format("{}'s heap{}: ", runtime.title, heap.version.empty() ? "" : " (" + printable(heap.version) + ")");
  const char* meaning = heap.runtime == Runtime::kV8 ? " in its old generation"
                        : heap.counts_garbage        ? " in use, with garbage"
                                                     : " left by its last collection";
  text += !heap.counts_garbage && levels.collections == 0 ? "not collected yet"
                                                          : format_bytes(levels.retained_bytes) + meaning;
  if (heap.limit_bytes != 0) text += ", of at most " + format_bytes(heap.limit_bytes);
  if (heap.is_shared_memory) text += ", in shared memory";
  if (levels.side_bytes != 0) text += fmt::format("; {} of {}", format_bytes(levels.side_bytes), runtime.side_words);
  return text;
}

std::string describe_allocator(const AllocatorAccount& allocator) {
  const std::string pools = allocator.pool_bytes == 0 ? ""
                                                      : fmt::format("; Python's pools have {} in use, and {} free",
                                                                    format_bytes(allocator.pool_bytes),
                                                                    format_bytes(allocator.pool_free_bytes));
  return fmt::format("{} has {} in use, and {} free in memory, of which {} lies between blocks{}",
                     printable(allocator.name), format_bytes(allocator.in_use_bytes),
                     format_bytes(allocator.free_bytes), format_bytes(allocator.fragmented_bytes), pools);
}

}  // namespace

void add_rss_account(Page& page, const Process& process) {
  add_account(page, "  = ", process.account, kAccountParts, &AccountPartInfo::words);
  if (process.allocator) page.add_sentence({{"  " + describe_allocator(*process.allocator), kDim}});
  if (process.managed) page.add_sentence({{"  " + describe_managed_heap(*process.managed), kDim}});
}

void add_charge(Page& page, const Process& process) {
  if (process.threads != 0) add_account(page, "  charged as ", charge_of(process), kChargeParts, &ChargePartInfo::name);
}

void add_cgroup_account(Page& page, const Cgroup& cgroup) {
  page.add_sentence({{title_of(cgroup), kBold},
                     {"  " + format_bytes(cgroup.usage_bytes)},
                     {cgroup.limit_bytes ? " of " + format_bytes(*cgroup.limit_bytes) : ", no limit"},
                     {cgroup.holds_tracer ? "; livebytes is in it too" : "", kDim}});
  add_account(page, "  = ", cgroup.parts, kChargeParts, &ChargePartInfo::name);
}

}  // namespace livebytes
